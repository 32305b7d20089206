"""Provider APIs: the only code that knows a wire format."""

from cacheworth.adapters.adapter import Adapter
from cacheworth.adapters.parsing import parse_requests
from cacheworth.adapters.parts import Part
from cacheworth.adapters.registry import (
    ADAPTERS,
    adapter_for,
    adapter_of_response,
    adapter_of_usage,
)
from cacheworth.adapters.urls import Endpoint, api_of_url
from cacheworth.adapters.usage_map import UsageMap
from cacheworth.adapters.wire import sse_events

__all__ = [
    "ADAPTERS",
    "Adapter",
    "Endpoint",
    "Part",
    "UsageMap",
    "adapter_for",
    "adapter_of_response",
    "adapter_of_usage",
    "api_of_url",
    "parse_requests",
    "sse_events",
]
