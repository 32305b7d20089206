"""Logs, traces and tables in; a `Trace` out."""

from cacheworth.readers.reading import read

__all__ = ["read"]
