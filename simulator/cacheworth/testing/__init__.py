"""Cache regression tests for your own code: an offline provider, a recorder and assertions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cacheworth.testing.assertions import CacheChecks as CacheChecks
    from cacheworth.testing.provider import OfflineProvider as OfflineProvider
    from cacheworth.testing.recorder import Recorder as Recorder
    from cacheworth.testing.replies import Reply as Reply
    from cacheworth.testing.replies import ToolUse as ToolUse

# Imported on first use, because every pytest run loads this package for its plugin.
_HOMES = {
    "CacheChecks": "assertions",
    "OfflineProvider": "provider",
    "Recorder": "recorder",
    "Reply": "replies",
    "ToolUse": "replies",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
