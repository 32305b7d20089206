"""Usage in Anthropic's responses: iterations, refusals and streams."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import ClassVar, Final

from cacheworth.adapters.meter import Meter, Native
from cacheworth.adapters.usage_map import UsageMap
from cacheworth.adapters.wire import Json, count, dig, label, objects, overlay
from cacheworth.model.usage import Pass, Usage

USAGE: Final = UsageMap(
    input=("input_tokens",),
    cached=("cache_read_input_tokens",),
    created=("cache_creation_input_tokens",),
    created_short=("cache_creation.ephemeral_5m_input_tokens",),
    created_long=("cache_creation.ephemeral_1h_input_tokens",),
    output=("output_tokens",),
    reasoning=("output_tokens_details.thinking_tokens",),
    input_excludes_cache=True,
)

BILLED_REFUSALS: Final = ("bio", "frontier_llm", "reasoning_extraction")
BILLED_REFUSALS_FROM: Final = datetime(2026, 9, 24, tzinfo=UTC)

_PROMPT_COUNTERS: Final = USAGE.input + USAGE.cached + USAGE.created


class AnthropicMeter(Meter):
    markers: ClassVar[Mapping[str, str]] = {"cache_control": "5m"}

    def usage_columns(self, usage: Native) -> Json:
        return self._columns(usage, declined_is_billed=False)

    def response_columns(self, response: Native, usage: Native, at: datetime | None) -> Json:
        def is_billed(refusal: object) -> bool:
            in_force = at is None or at >= BILLED_REFUSALS_FROM
            return in_force and label(refusal, "category") in BILLED_REFUSALS

        triggers = [block.get("trigger") for block in objects(response.get("content"))]
        columns = self._columns(usage, declined_is_billed=any(map(is_billed, triggers)))
        if response.get("stop_reason") == "refusal" and columns["output_tokens"] == 0:
            columns["free"] = not is_billed(response.get("stop_details"))
        return {"request_id": label(response, "id"), "model": label(response, "model"), **columns}

    def merge_stream(self, events: Iterable[Native]) -> Json:
        response: Json = {}
        fallbacks, finished = [], False
        for event in events:
            kind = event.get("type")
            if kind == "message_start":
                overlay(response, _mapping(event.get("message")))
            elif kind == "message_delta":
                overlay(response, {**_mapping(event.get("delta")), "usage": _delta_usage(event)})
                finished = finished or dig(event, "usage", "output_tokens") is not None
            elif dig(event, "content_block", "type") == "fallback":
                fallbacks.append(event["content_block"])
                overlay(response, {"model": label(event, "content_block", "to", "model")})
        if not finished and isinstance(response.get("usage"), dict):
            # The opening event's output count is a placeholder.
            response["usage"].pop("output_tokens", None)
        return {**response, "content": fallbacks}

    def _columns(self, usage: Native, declined_is_billed: bool) -> Json:
        columns = self.usage_map.read(usage)._asdict()
        passes = self._passes(usage, declined_is_billed)
        if len(passes) > 1 or (passes and passes[0].kind != "message"):
            own = [each.usage.input_tokens for each in passes if each.kind == "message"]
            columns |= _summed(passes, columns["reasoning_tokens"])._asdict()
            columns |= {"passes": passes, "prompt_tokens": own[-1] if own else None}
        searches = dig(usage, "server_tool_use", "web_search_requests")
        if searches is not None:
            columns["web_search_requests"] = count(searches, "web_search_requests")
        region = label(usage, "inference_geo")
        columns["service_tier"] = label(usage, "service_tier")
        columns["speed"] = label(usage, "speed")
        columns["region"] = None if region == "not_available" else region
        return columns

    def _passes(self, usage: Native, declined_is_billed: bool) -> tuple[Pass, ...]:
        """The billed iterations. An attempt that a model declined before any output is free."""
        entries = objects(usage.get("iterations"))
        fell_back = any(entry.get("type") == "fallback_message" for entry in entries)
        passes = []
        for entry in entries:
            kind, counts = label(entry, "type") or "message", self.usage_map.read(entry)
            declined = fell_back and kind == "message" and counts.output_tokens == 0
            if declined_is_billed or not declined:
                passes.append(Pass(kind.removeprefix("fallback_"), counts, label(entry, "model")))
        return tuple(passes)


def _summed(passes: tuple[Pass, ...], reasoning: int | None) -> Usage:
    counters = zip(*(each.usage for each in passes), strict=True)
    total = Usage(*[None if None in counts else sum(counts) for counts in counters])
    return total if reasoning is None else total._replace(reasoning_tokens=reasoning)


def _delta_usage(event: Native) -> Native:
    """A closing event's counts. No prompt is empty, so all zeros are a gateway's padding."""
    usage = _mapping(event.get("usage"))
    if any(usage.get(counter) for counter in _PROMPT_COUNTERS):
        return usage
    padding = (*_PROMPT_COUNTERS, "cache_creation")
    return {key: value for key, value in usage.items() if key not in padding}


def _mapping(value: object) -> Native:
    return value if isinstance(value, Mapping) else {}
