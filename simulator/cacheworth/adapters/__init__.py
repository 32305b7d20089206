"""Provider APIs: the only code that knows a wire format."""

from cacheworth.adapters.adapter import Adapter
from cacheworth.adapters.gemini.writer import cache_resource_request, request_with_handle
from cacheworth.adapters.parsing import parse_requests
from cacheworth.adapters.parts import Part
from cacheworth.adapters.plan import Plan
from cacheworth.adapters.registry import (
    ADAPTERS,
    adapter_for,
    adapter_of_model,
    adapter_of_response,
    adapter_of_usage,
)
from cacheworth.adapters.rendering import Rendered, render
from cacheworth.adapters.urls import Endpoint, api_of_url
from cacheworth.adapters.usage_map import UsageMap
from cacheworth.adapters.wire import sse_events

__all__ = [
    "ADAPTERS",
    "Adapter",
    "Endpoint",
    "Part",
    "Plan",
    "Rendered",
    "UsageMap",
    "adapter_for",
    "adapter_of_model",
    "adapter_of_response",
    "adapter_of_usage",
    "api_of_url",
    "cache_resource_request",
    "parse_requests",
    "render",
    "request_with_handle",
    "sse_events",
]
