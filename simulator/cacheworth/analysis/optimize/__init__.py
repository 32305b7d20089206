"""Finds the cheapest policy on earlier traffic and tests it on later traffic."""

from cacheworth.analysis.optimize.optimizing import optimize
from cacheworth.analysis.optimize.result import Choice, Optimization, Tested

__all__ = ["Choice", "Optimization", "Tested", "optimize"]
