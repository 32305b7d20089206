"""Parses arguments, calls the library and prints."""

from cacheworth.cli.app import main

__all__ = ["main"]
