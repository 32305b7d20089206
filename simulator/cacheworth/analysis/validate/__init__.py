"""Blind replay: hide a log's cache counters, predict them and compare."""

from cacheworth.analysis.validate.result import Validation
from cacheworth.analysis.validate.scoring import validate

__all__ = ["Validation", "validate"]
