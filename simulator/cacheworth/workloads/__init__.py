"""Synthetic traffic: workloads in, a trace out."""

from cacheworth.workloads.mix import generate
from cacheworth.workloads.native import write_native

__all__ = ["generate", "write_native"]
