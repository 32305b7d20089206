"""Usage in Bedrock's responses, from Converse and from InvokeModel."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, ClassVar, Final

from cacheworth.adapters.meter import Meter, Native
from cacheworth.adapters.usage_map import UsageMap
from cacheworth.adapters.wire import Json, count, label, objects, overlay
from cacheworth.model.usage import Usage

_METRICS: Final = "amazon-bedrock-invocationMetrics"
_SPLIT: Final = "cacheDetails"


class _ConverseUsageMap(UsageMap):
    """The split of writes is a list on the wire; its paths here are `cacheDetails.<ttl>`."""

    def read(self, native: Mapping[str, Any]) -> Usage:
        if isinstance(native, Mapping) and isinstance(native.get(_SPLIT), list):
            split: dict[str | None, int] = {}
            for entry in objects(native[_SPLIT]):
                ttl, tokens = label(entry, "ttl"), count(entry.get("inputTokens"), _SPLIT)
                split[ttl] = split.get(ttl, 0) + max(tokens, 0)
            native = {**native, _SPLIT: split}
        return super().read(native)

    def write(self, usage: Usage) -> Json:
        native = super().write(usage)
        if _SPLIT in native:
            native[_SPLIT] = [
                {"ttl": ttl, "inputTokens": n} for ttl, n in native[_SPLIT].items() if n
            ]
        return native


USAGE: Final = _ConverseUsageMap(
    input=("inputTokens", "inputTokenCount"),
    cached=("cacheReadInputTokens", "cacheReadInputTokenCount"),
    created=("cacheWriteInputTokens", "cacheWriteInputTokenCount"),
    created_long=("cacheDetails.1h",),
    created_short=("cacheDetails.5m",),
    output=("outputTokens", "outputTokenCount"),
    total=("totalTokens",),
    input_excludes_cache=True,
)


class ConverseMeter(Meter):
    markers: ClassVar[Mapping[str, str]] = {"cachePoint": "5m"}

    def usage_of(self, response: Native) -> Any:
        return response.get("usage") or response.get(_METRICS)

    def response_columns(self, response: Native, usage: Native, at: datetime | None) -> Json:
        return {
            "request_id": label(response, "ResponseMetadata", "RequestId"),
            "model": label(response, "trace", "promptRouter", "invokedModelId"),
            "service_tier": label(response, "serviceTier", "type"),
            "speed": label(response, "performanceConfig", "latency"),
            **self.usage_columns(usage),
        }

    def merge_stream(self, events: Iterable[Native]) -> Json:
        response: Json = {}
        for event in events:
            # The SDK wraps each event in its name; the wire has the name in a header.
            metadata = event.get("metadata")
            if isinstance(metadata, Mapping):
                overlay(response, metadata)
            if "usage" in event or _METRICS in event:
                overlay(response, event)
        return response
