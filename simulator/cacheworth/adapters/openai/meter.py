"""Usage in OpenAI's responses, and in those of the servers that imitate them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any, ClassVar, Final

from cacheworth.adapters.meter import (
    OTHER_RATES,
    Meter,
    Native,
    RequestHead,
    asked_tier,
    marker_ttls,
)
from cacheworth.adapters.usage_map import UsageMap
from cacheworth.adapters.wire import Json, count, dig, label, moment, money, objects, overlay

RESPONSES: Final = UsageMap(
    input=("input_tokens",),
    cached=("input_tokens_details.cached_tokens",),
    created=("input_tokens_details.cache_write_tokens",),
    created_short=("input_tokens_details.cache_write_tokens_details.ttl_30m_tokens",),
    created_long=("input_tokens_details.cache_write_tokens_details.ttl_12h_tokens",),
    output=("output_tokens",),
    reasoning=("output_tokens_details.reasoning_tokens",),
    total=("total_tokens",),
    total_settles=True,
)
CHAT: Final = UsageMap(
    input=("prompt_tokens",),
    cached=("prompt_tokens_details.cached_tokens",),
    created=("prompt_tokens_details.cache_write_tokens",),
    output=("completion_tokens",),
    reasoning=("completion_tokens_details.reasoning_tokens",),
    total=("total_tokens",),
    total_settles=True,
)
ZAI: Final = replace(CHAT, created=())
XAI: Final = replace(ZAI, output_excludes_reasoning=True)
DEEPSEEK: Final = replace(
    ZAI, cached=("prompt_cache_hit_tokens", *CHAT.cached), uncached=("prompt_cache_miss_tokens",)
)
QWEN: Final = replace(
    CHAT,
    created=("prompt_tokens_details.cache_creation_input_tokens", *CHAT.created),
    created_short=("prompt_tokens_details.cache_creation.ephemeral_5m_input_tokens",),
    created_long=("prompt_tokens_details.cache_creation.ephemeral_1h_input_tokens",),
)
_LITELLM_SPLIT: Final = "prompt_tokens_details.cache_creation_token_details"
LITELLM: Final = replace(
    CHAT,
    cached=(*CHAT.cached, "cache_read_input_tokens", "prompt_cache_hit_tokens", "cached_tokens"),
    created=(
        "prompt_tokens_details.cache_creation_tokens",
        "cache_creation_input_tokens",
        *QWEN.created,
    ),
    created_short=(
        f"{_LITELLM_SPLIT}.ephemeral_5m_input_tokens",
        "cache_creation.ephemeral_5m_input_tokens",
        "prompt_tokens_details.cache_write_tokens_details.ttl_30m_tokens",
        *QWEN.created_short,
    ),
    created_long=(
        f"{_LITELLM_SPLIT}.ephemeral_1h_input_tokens",
        "cache_creation.ephemeral_1h_input_tokens",
        "prompt_tokens_details.cache_write_tokens_details.ttl_12h_tokens",
        *QWEN.created_long,
    ),
)
"""A gateway passes on whichever counters its upstream has."""
OLLAMA: Final = UsageMap(
    input=("prompt_eval_count",), cached=("prompt_eval_cached_count",), output=("eval_count",)
)

_OWN_RATES: Final = {
    "prompt_tokens_details": ("audio",),
    "input_tokens_details": ("audio",),
    "completion_tokens_details": ("audio", "image"),
    "output_tokens_details": ("audio", "image"),
}
_TICKS_PER_DOLLAR: Final = 10**10


class OpenAIMeter(Meter):
    markers: ClassVar[Mapping[str, str]] = {"cache_control": "5m"}

    def usage_columns(self, usage: Native) -> Json:
        columns = self._map_for(usage).read(usage)._asdict()
        searches = dig(usage, "server_tool_use", "web_search_requests")
        # xAI charges for each use of its own tools.
        searches = (
            usage.get("num_server_side_tools_used") or usage.get("num_sources_used") or searches
        )
        if "speed" in usage or "inference_geo" in usage:
            # Anthropic's, passed on by a gateway.
            columns |= {"speed": label(usage, "speed"), "region": label(usage, "inference_geo")}
        if searches is not None:
            columns["web_search_requests"] = count(searches, "web_search_requests")
        return {**columns, "reported_cost": _cost(usage), "unknown_reason": _other_rates(usage)}

    def response_columns(self, response: Native, usage: Native, at: datetime | None) -> Json:
        columns = super().response_columns(response, usage, at)
        items = {label(item, "type") for item in objects(response.get("output"))}
        if not items.isdisjoint(("file_search_call", "code_interpreter_call")):
            columns["unpriced_tools"] = True
        if "image_generation_call" in items or dig(
            response, "tool_usage", "image_gen", "total_tokens"
        ):
            columns["unknown_reason"] = OTHER_RATES.format("image")
        tier = label(response, "service_tier")
        return {
            "timestamp": moment(response.get("created") or response.get("created_at"), "created"),
            "service_tier": None if tier == "auto" else tier,
            "web_search_requests": _searches(response),
            **columns,
        }

    def merge_stream(self, events: Iterable[Native]) -> Json:
        """Chat ends with a chunk that has the usage; Responses repeats the whole response."""
        response: Json = {}
        for event in events:
            if isinstance(event.get("response"), Mapping):
                overlay(response, event["response"])
            elif "type" not in event:
                started = response.get("created")
                overlay(response, {key: value for key, value in event.items() if value})
                overlay(response, {"created": started})
        return response

    def request_columns(self, head: RequestHead, body: bytes) -> Json:
        tier = asked_tier({"service_tier": head.service_tier})
        return {**super().request_columns(head, body), "service_tier": tier}

    def ttls(self, head: RequestHead, body: bytes) -> set[str]:
        options = head.prompt_cache_options
        inherited = label(options, "ttl") or "30m"
        ttls = {ttl or inherited for ttl in marker_ttls(body, "prompt_cache_breakpoint")}
        if (ttls or options) and dig(options, "mode") != "explicit":
            ttls.add(inherited)
        return ttls | super().ttls(head, body)

    def _map_for(self, usage: Native) -> UsageMap:
        """Any server may stand behind a Chat client, and its own counters must not be missed."""
        if "prompt_tokens" not in usage or self.usage_map.output_excludes_reasoning:
            return self.usage_map
        details = usage.get("prompt_tokens_details")
        keys = {*usage, *(details if isinstance(details, Mapping) else ())}
        is_foreign = any(key.startswith("cache_creation") for key in keys) or (
            "cached_tokens" in usage or "cache_read_input_tokens" in usage
        )
        if is_foreign or "cache_write_tokens_details" in keys:
            return LITELLM
        if "cache_write_tokens" in keys and not self.usage_map.created:
            return CHAT
        return DEEPSEEK if "prompt_cache_hit_tokens" in usage else self.usage_map


class OpenRouterMeter(OpenAIMeter):
    def usage_columns(self, usage: Native) -> Json:
        return {**super().usage_columns(usage), "provider": "openrouter"}

    def response_columns(self, response: Native, usage: Native, at: datetime | None) -> Json:
        """The host that served the call sets its price."""
        host = label(response, "provider")
        columns = super().response_columns(response, usage, at)
        return {**columns, "provider": f"openrouter/{host}"} if host else columns


class OllamaMeter(OpenAIMeter):
    def usage_columns(self, usage: Native) -> Json:
        """An open model that Ollama runs is not billed at its maker's price."""
        columns = super().usage_columns(usage)
        return {**columns, "provider": "ollama"} if self.fits(usage) else columns

    def usage_of(self, response: Native) -> Any:
        return response.get("usage") or (response if self.fits(response) else None)

    def merge_stream(self, events: Iterable[Native]) -> Json:
        return Meter.merge_stream(self, events)


def _cost(usage: Native) -> str | None:
    """What the caller pays. Only with their own provider key is the upstream cost extra."""
    cost = usage.get("cost")
    cost = money(cost.get("total_cost") if isinstance(cost, Mapping) else cost, "cost")
    if cost is None:
        ticks = money(usage.get("cost_in_usd_ticks"), "cost_in_usd_ticks")
        return None if ticks is None else f"{ticks / _TICKS_PER_DOLLAR:f}"
    if usage.get("is_byok") is True:
        upstream = money(dig(usage, "cost_details", "upstream_inference_cost"), "upstream cost")
        return None if upstream is None else f"{cost + upstream:f}"
    return f"{cost:f}"


def _other_rates(usage: Native) -> str | None:
    for details, modalities in _OWN_RATES.items():
        for modality in modalities if details in usage else ():
            if count(dig(usage, details, f"{modality}_tokens"), f"{modality}_tokens") > 0:
                return OTHER_RATES.format(modality)
    return None


def _searches(response: Native) -> int | None:
    """Hosted searches, which are reported outside `usage`. Opening a page is not one."""
    stated = dig(response, "tool_usage", "web_search", "num_requests")
    if stated is not None:
        return count(stated, "num_requests")
    calls = [
        item for item in objects(response.get("output")) if item.get("type") == "web_search_call"
    ]
    return sum(dig(call, "action", "type") in (None, "search") for call in calls) if calls else None
