"""Parses arguments, calls the library and prints."""

from cacheworth.cli.app import main, run

__all__ = ["main", "run"]
