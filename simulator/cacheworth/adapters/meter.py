"""What a call's response and request say about its bill."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, ClassVar, Final

import msgspec

from cacheworth.adapters.usage_map import UsageMap
from cacheworth.adapters.wire import Json, label, overlay
from cacheworth.model.duration import is_duration, parse_duration

Native = Mapping[str, Any]

EVERY_COUNTER: Final = UsageMap(
    input=("input_tokens",),
    cached=("cached_input_tokens",),
    created=("cache_created_tokens",),
    created_long=("cache_created_long_tokens",),
    output=("output_tokens",),
    reasoning=("reasoning_tokens",),
)

OTHER_RATES: Final = "{} tokens bill at other rates than text"
UNCOUNTED: Final = "the total holds tokens that no other count shows"


class RequestHead(msgspec.Struct):
    """The few fields of any request that bear on its price. The prompt is skipped, not decoded."""

    model: Any = None
    model_id: Any = msgspec.field(default=None, name="modelId")
    prompt_cache_key: Any = None
    prompt_cache_options: Any = None
    service_tier: Any = None
    user_id: Any = None
    cached_content: Any = None
    cached_content_camel: Any = msgspec.field(default=None, name="cachedContent")


class Meter:
    """Reads one API's responses. Its methods give Trace columns; None is unreported."""

    markers: ClassVar[Mapping[str, str]] = {}
    """The keys that mark a block for caching, each with its default TTL."""

    def __init__(self, usage_map: UsageMap = EVERY_COUNTER) -> None:
        self.usage_map = usage_map

    def fits(self, usage: Native) -> bool:
        """Whether a usage object has this API's shape."""
        return any(usage.get(path) is not None for path in self.usage_map.input)

    def usage_of(self, response: Native) -> Any:
        return response.get("usage")

    def usage_columns(self, usage: Native) -> Json:
        return self.usage_map.read(usage)._asdict()

    def response_columns(self, response: Native, usage: Native, at: datetime | None) -> Json:
        return {
            "request_id": label(response, "id"),
            "model": label(response, "model"),
            **self.usage_columns(usage),
        }

    def merge_stream(self, events: Iterable[Native]) -> Json:
        response: Json = {}
        for event in events:
            overlay(response, event)
        return response

    def request_columns(self, head: RequestHead, body: bytes) -> Json:
        ttls = {parse_duration(ttl) if is_duration(ttl) else None for ttl in self.ttls(head, body)}
        return {
            "model": label(head.model or head.model_id),
            "request_ttl": ttls.pop() if len(ttls) == 1 else None,
            "scope": label(head.prompt_cache_key or head.user_id),
        }

    def ttls(self, head: RequestHead, body: bytes) -> set[str]:
        return {
            ttl or default
            for key, default in self.markers.items()
            for ttl in marker_ttls(body, key)
        }


def asked_tier(settings: Any) -> str | None:
    """A tier that a request names outright. It stands in where the served one is not logged."""
    tier = label(settings, "service_tier") or label(settings, "serviceTier")
    return tier if tier in ("flex", "priority", "fast", "ultrafast") else None


def marker_ttls(body: bytes, key: str) -> set[str]:
    """The TTL that each marker states, or an empty string.

    Quotes inside a prompt's text are escaped, so searching the bytes finds only real keys. A
    marker's type tells it from a property of the same name in a tool's schema.
    """
    markers = re.findall(rb'"%b"\s*:\s*(\{[^{}]{0,200}\})' % key.encode(), body)
    return {
        stated[1].decode() if (stated := re.search(rb'"ttl"\s*:\s*"(\w+)"', marker)) else ""
        for marker in markers
        if re.search(rb'"(ephemeral|default|explicit)"\s*[,}]', marker)
    }
