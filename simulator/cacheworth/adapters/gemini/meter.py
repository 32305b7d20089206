"""Usage in Gemini's responses and cache resources. The Python SDK dumps them in snake case."""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import cache
from typing import Any, Final

from cacheworth.adapters.meter import OTHER_RATES, Meter, Native, RequestHead
from cacheworth.adapters.usage_map import Paths, UsageMap
from cacheworth.adapters.wire import Json, count, dig, label, moment, objects, overlay, snake_case
from cacheworth.model.usage import Usage


@cache
def spellings(name: str) -> Paths:
    return name, snake_case(name)


def field(value: Any, name: str) -> Any:
    """A field under either of its spellings."""
    camel, snake = spellings(name)
    found = dig(value, camel)
    return dig(value, snake) if found is None else found


USAGE: Final = UsageMap(
    input=spellings("promptTokenCount"),
    cached=spellings("cachedContentTokenCount"),
    tool_input=spellings("toolUsePromptTokenCount"),
    output=spellings("candidatesTokenCount"),
    reasoning=spellings("thoughtsTokenCount"),
    total=spellings("totalTokenCount"),
    output_excludes_reasoning=True,
    total_settles=True,
)

_OWN_RATES: Final = {
    "promptTokensDetails": ("audio",),
    "candidatesTokensDetails": ("audio", "image", "video"),
}
_SEARCH_BILLED_BY_PROMPT: Final = ("gemini-1", "gemini-2")


class GeminiMeter(Meter):
    def usage_of(self, response: Native) -> Any:
        return field(response, "usageMetadata")

    def usage_columns(self, usage: Native) -> Json:
        columns = super().usage_columns(usage)
        if field(usage, "toolUsePromptTokenCount"):
            columns["prompt_tokens"] = field(usage, "promptTokenCount")
        if field(usage, "trafficType"):
            columns["provider"] = "vertex"  # The Gemini API has no such field.
        return {**columns, "service_tier": _tier(usage), "unknown_reason": _other_rates(usage)}

    def response_columns(self, response: Native, usage: Native, at: datetime | None) -> Json:
        created = moment(field(response, "createTime"), "createTime")
        if "cachedContents/" in (label(response, "name") or ""):
            return _resource_columns(response, usage, created)
        model = _model_name(field(response, "modelVersion"))
        return {
            "request_id": label(field(response, "responseId")),
            "model": model,
            "timestamp": created,
            "web_search_requests": _searches(response, model),
            **self.usage_columns(usage),
        }

    def merge_stream(self, events: Iterable[Native]) -> Json:
        response: Json = {}
        candidate: Json = {}
        for event in events:
            overlay(response, event)
            for each in objects(event.get("candidates")):
                overlay(candidate, each)
        usage = self.usage_of(response)
        if candidate and not field(candidate, "finishReason") and isinstance(usage, dict):
            # A cut stream shows only the output so far.
            for path in USAGE.output + USAGE.reasoning + USAGE.total:
                usage.pop(path, None)
        return {**response, "candidates": [candidate]}

    def request_columns(self, head: RequestHead, body: bytes) -> Json:
        handle = label(head.cached_content_camel or head.cached_content)
        return {"model": _model_name(head.model), "cache_resource": _resource_name(handle)}


def _resource_columns(resource: Native, usage: Native, created: datetime | None) -> Json:
    expires = moment(field(resource, "expireTime"), "expireTime")
    tokens = count(field(usage, "totalTokenCount"), "totalTokenCount")
    reserved = (expires - created).total_seconds() if expires and created else None
    on_vertex = re.match(r"projects/[^/]+/locations/([a-z][a-z0-9-]*)?", resource["name"])
    return {
        "provider": on_vertex and "vertex",
        "region": on_vertex and on_vertex[1],
        **Usage(cache_created_tokens=None if tokens < 0 else tokens)._asdict(),
        "kind": "allocation",
        "cache_resource": _resource_name(resource["name"]),
        "model": _model_name(resource.get("model")),
        "timestamp": created,
        "storage_seconds": reserved if reserved is None or reserved >= 0 else None,
    }


def _resource_name(name: str | None) -> str | None:
    """Vertex spells one resource's project by name in requests and by number in responses."""
    return name and f"cachedContents/{name.rpartition('/')[2]}"


def _model_name(name: object) -> str | None:
    return (label(name) or "").rpartition("models/")[2] or None


def _tier(usage: Native) -> str | None:
    traffic = (label(field(usage, "trafficType")) or "").lower().removeprefix("on_demand_")
    tier = (label(field(usage, "serviceTier")) or "").lower()
    stated = [name for name in (traffic, tier) if name and not name.endswith("unspecified")]
    return next((name for name in stated if name != "on_demand"), "standard" if stated else None)


def _other_rates(usage: Native) -> str | None:
    for details, modalities in _OWN_RATES.items():
        for entry in objects(field(usage, details)):
            modality = (label(entry, "modality") or "").lower()
            if modality in modalities and field(entry, "tokenCount"):
                return OTHER_RATES.format(modality)
    return None


def _searches(response: Native, model: str | None) -> int | None:
    queries: set[str] = set()
    for candidate in objects(response.get("candidates")):
        made = field(field(candidate, "groundingMetadata"), "webSearchQueries")
        queries.update(filter(label, made) if isinstance(made, list) else ())
    return billed_searches(len(queries), model)


def billed_searches(queries: int, model: str | None) -> int | None:
    """One for a grounded prompt up to Gemini 2.5, and otherwise one for each query."""
    if queries <= 0:
        return None
    by_prompt = (model or "").rpartition("/")[2].startswith(_SEARCH_BILLED_BY_PROMPT)
    return 1 if by_prompt else queries
