"""Gives each cache miss a cause and a cost, and prices the fixes."""

from cacheworth.analysis.explain.causes import Cause
from cacheworth.analysis.explain.explaining import explain
from cacheworth.analysis.explain.result import Explanation, Fix, RankedCause

__all__ = ["Cause", "Explanation", "Fix", "RankedCause", "explain"]
