"""Ranks caching policies on one trace and gives a verdict."""

from cacheworth.analysis.compare.comparing import compare
from cacheworth.analysis.compare.result import Comparison

__all__ = ["Comparison", "compare"]
