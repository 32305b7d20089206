"""Synthetic traffic: workloads in, a trace out."""

from cacheworth.workloads.mix import generate

__all__ = ["generate"]
