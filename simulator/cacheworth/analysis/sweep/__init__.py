"""Costs over a range of one or two parameters, and where the cheapest policy changes."""

from cacheworth.analysis.sweep.result import Crossing, Sample, Sweep
from cacheworth.analysis.sweep.sweeping import sweep

__all__ = ["Crossing", "Sample", "Sweep", "sweep"]
