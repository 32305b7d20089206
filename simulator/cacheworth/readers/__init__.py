"""Logs, traces and tables in; a `Trace` out."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cacheworth.readers.reading import FORMATS, read

__all__ = ["FORMATS", "read"]


def __getattr__(name: str) -> Any:
    # Imported on first use, since worker processes need this package but not pandas.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from cacheworth.readers import reading

    return getattr(reading, name)
