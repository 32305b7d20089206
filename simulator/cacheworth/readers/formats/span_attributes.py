"""What a span's attributes say of a model call, in the conventions of OpenTelemetry's `gen_ai`,
OpenInference, OpenLLMetry and the Vercel AI SDK."""

import re
from typing import Any, Final

from cacheworth.adapters import adapter_of_response, adapter_of_usage, api_of_url
from cacheworth.adapters.meter import OTHER_RATES, UNCOUNTED, asked_tier
from cacheworth.adapters.wire import dig
from cacheworth.readers.exchange import embedded
from cacheworth.readers.log import Json
from cacheworth.readers.rounds import Cost, Role, Round, checked, cost_text, http_status, total


def _named(prefix: str, *names: str) -> tuple[str, ...]:
    return tuple(prefix + name for name in names)


_GEN_AI, _INFERENCE, _VERCEL = "gen_ai.usage.", "llm.token_count.", "ai.usage."

COLUMNS: Final = {
    "request_id": ("gen_ai.response.id", "ai.response.id"),
    "model": (
        *("gen_ai.response.model", "ai.response.model", "llm.model_name"),
        *("gen_ai.request.model", "ai.model.id"),
    ),
    "conversation": ("gen_ai.conversation.id", "session.id", "ai.telemetry.metadata.sessionId"),
    "app": ("service.name",),
    "service_tier": (
        "openai.response.service_tier",
        "gen_ai.openai.response.service_tier",
        "metadata.openai.serviceTier",
    ),
    "web_search_requests": _named(
        _GEN_AI, "details.web_search_requests", "server_tool_use.web_search_requests"
    ),
    "input_tokens": (
        *_named(_GEN_AI, "input_tokens", "prompt_tokens"),
        *_named(_INFERENCE, "prompt"),
        *_named(_VERCEL, "inputTokens", "promptTokens"),
    ),
    "cached_input_tokens": (
        *_named(_GEN_AI, "cache_read.input_tokens", "cache_read_input_tokens", "cached_tokens"),
        *_named(_GEN_AI, "input_tokens.cached", "cache_read_tokens", "cached_input_tokens"),
        *_named(_GEN_AI, "details.cache_read_tokens", "details.cache_read_input_tokens"),
        *_named(_INFERENCE, "prompt_details.cache_read"),
        *_named(_VERCEL, "inputTokenDetails.cacheReadTokens", "cachedInputTokens"),
        *_named("metadata.", "openai.cachedPromptTokens", "anthropic.cacheReadInputTokens"),
        *_named("metadata.", "bedrock.usage.cacheReadInputTokens"),
    ),
    "cache_created_tokens": (
        *_named(_GEN_AI, "cache_creation.input_tokens", "cache_creation_input_tokens"),
        *_named(_GEN_AI, "cache_write.input_tokens", "cache_write_input_tokens"),
        *_named(_GEN_AI, "input_tokens.cache_write", "cache_write_tokens"),
        *_named(_GEN_AI, "details.cache_write_tokens", "details.cache_creation_input_tokens"),
        *_named(_INFERENCE, "prompt_details.cache_write"),
        *_named(_VERCEL, "inputTokenDetails.cacheWriteTokens"),
        *_named("metadata.", "anthropic.cacheCreationInputTokens"),
        *_named("metadata.", "bedrock.usage.cacheWriteInputTokens"),
    ),
    "cache_created_long_tokens": (
        _GEN_AI + "cache_creation.ephemeral_1h_input_tokens",
        "anthropic.usage.cache_creation.ephemeral_1h_input_tokens",
    ),
    "output_tokens": (
        *_named(_GEN_AI, "output_tokens", "completion_tokens"),
        *_named(_INFERENCE, "completion"),
        *_named(_VERCEL, "outputTokens", "completionTokens"),
    ),
    "reasoning_tokens": (
        *_named(_GEN_AI, "reasoning.output_tokens", "reasoning_tokens", "output_tokens.reasoning"),
        *_named(_GEN_AI, "details.reasoning_tokens", "details.thoughts_tokens"),
        *_named(_INFERENCE, "completion_details.reasoning"),
        *_named(_VERCEL, "outputTokenDetails.reasoningTokens", "reasoningTokens"),
    ),
}
"""For each column, the attributes that may hold it. `metadata` is Vercel's provider metadata."""

_TOTAL = (
    _GEN_AI + "total_tokens",
    _INFERENCE + "total",
    _VERCEL + "totalTokens",
    "llm.usage.total_tokens",
)
_AUDIO = (
    *_named(_INFERENCE, "prompt_details.audio", "completion_details.audio"),
    *_named(
        _GEN_AI + "details.", "input_audio_tokens", "output_audio_tokens", "audio_prompt_tokens"
    ),
)
_ASKED_TIER = ("openai.request.service_tier", "gen_ai.openai.request.service_tier")
_COST = (_GEN_AI + "cost", "llm.cost.total", "operation.cost")
_SYSTEM = (
    "gen_ai.provider.name",
    "llm.provider",
    "ai.model.provider",
    "gen_ai.system",
    "llm.system",
)
_ADDRESS = ("server.address", "gen_ai.openai.api_base")
_OPERATION = (
    "gen_ai.operation.name",
    "openinference.span.kind",
    "ai.operationId",
    "llm.request.type",
)
_STATUS = ("http.response.status_code", "http.status_code", "error.type")

_GENERATES = re.compile(
    r"^(chat|text_completion|completion|generate_content|llm)$|\.do(gen|stream)"
)
_NO_GENERATION = re.compile("embed|rerank|retriev|count")
_HOSTS = {
    "bedrock": "bedrock",
    "az(ure|\\.ai)": "azure",
    "vertex.?ai|google.vertex": "vertex",
    "openrouter": "openrouter",
    **{host: host for host in ("groq", "fireworks", "together", "deepinfra", "cerebras", "ollama")},
}
"""Other names, such as openai or anthropic, tell which SDK was used and not who bills."""
_MAY_EXCLUDE_CACHE = re.compile("anthropic|bedrock|aws")


def span_round(attributes: Json) -> tuple[Round, bool | None]:
    """The call that a span describes, whose `role` says how far it is one, and whether its input
    count has yet to take in the cache's tokens: None if the span alone does not show."""
    operation = str(_first(attributes, _OPERATION) or "").lower()
    metadata = embedded(attributes.get("ai.response.providerMetadata"))
    attributes = {**attributes, **flattened(metadata, "metadata.")}
    stated = {column: _first(attributes, names) for column, names in COLUMNS.items()}
    is_call = _GENERATES.search(operation) is not None
    has_usage = stated["input_tokens"] is not None and (
        is_call or stated["output_tokens"] is not None
    )
    if _NO_GENERATION.search(operation) or not (has_usage or is_call):
        return Round(role=Role.PLAIN_SPAN), False
    call = Round(role=Role.CALL_SPAN if is_call else Role.SUMMARY_SPAN)
    _fill_from_provider(call, attributes, metadata)
    spanned = checked(stated | {"conversation": _text(stated["conversation"])}, Round)
    excludes_cache = call.input_tokens is None and _settle(spanned, attributes)
    call.fill({column: getattr(spanned, column) for column in COLUMNS})
    _fill_rate(call, attributes)
    call.unknown_reason = call.unknown_reason or spanned.unknown_reason
    if call.provider == "bedrock":
        # Only the request has the inference profile, which sets the price.
        call.model = _text(attributes.get("gen_ai.request.model")) or call.model
    call.reported_cost = call.reported_cost or cost_text(
        checked(_first(attributes, _COST), Cost | None)
    )
    return call, excludes_cache


def instrument(attributes: Json) -> object:
    """Equal for spans that one piece of code wrote."""
    names = (
        next((n for n in COLUMNS[c] if n in attributes), None)
        for c in ("input_tokens", "cached_input_tokens")
    )
    return str(attributes.get("service.name")), str(_first(attributes, _SYSTEM)), *names


def failure_status(attributes: Json) -> int | None:
    return http_status(_first(attributes, _STATUS))


def flattened(nested: Json, prefix: str = "") -> dict[str, Any]:
    """Attributes under dotted names, with OTLP's typed wrappers taken off."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, str) and value.startswith('{"intValue"'):
            value = embedded(value)
        if not isinstance(value, dict):
            flat[prefix + key] = value
        elif len(value) == 1 and next(iter(value)).endswith(("Value", "_value")):
            flat[prefix + key] = next(iter(value.values()))
        else:
            flat |= flattened(value, f"{prefix}{key}.")
    return flat


def _fill_from_provider(call: Round, attributes: Json, metadata: Json) -> None:
    """The provider's own usage, where a span quotes it, says more than the attributes do."""
    response = embedded(attributes.get("output.value"))
    usage = dig(metadata, "anthropic", "usage") or dig(metadata, "google", "usageMetadata")
    if call.role != Role.CALL_SPAN:
        return
    if adapter := adapter_of_response(response):
        call.fill(adapter.response_columns(response) | {"api": adapter.api, "timestamp": None})
    elif adapter := adapter_of_usage(usage):
        call.fill(adapter.usage_columns(usage) | {"api": adapter.api})


def _fill_rate(call: Round, attributes: Json) -> None:
    """What decides the rate, besides the model."""
    if endpoint := api_of_url(str(_first(attributes, _ADDRESS) or "")):
        call.fill({"provider": endpoint.provider, "region": endpoint.region})
    call.provider = call.provider or _biller(attributes)
    call.service_tier = call.service_tier or asked_tier(
        {"service_tier": _first(attributes, _ASKED_TIER)}
    )
    if any(checked(attributes[name], int | None) for name in _AUDIO if name in attributes):
        call.unknown_reason = OTHER_RATES.format("audio")


def _settle(call: Round, attributes: Json) -> bool | None:
    """The conventions count cached tokens in the input and reasoning in the output, but some
    instruments pass on a provider's narrower counts. Corrects the output, and says whether the
    numbers show the input to exclude the cache, or None if they leave it open."""
    prompt, output = call.input_tokens or 0, call.output_tokens or 0
    cache, reasoning = cache_tokens(call), call.reasoning_tokens or 0
    gap = (checked(_first(attributes, _TOTAL), int | None) or 0) - prompt - output
    if gap in {reasoning, cache + reasoning} or reasoning > output:
        call.output_tokens = total(call.output_tokens, reasoning)
    if gap > 0 and gap not in {reasoning, cache, cache + reasoning, call.cache_created_tokens}:
        call.unknown_reason = None if call.output_tokens is None else UNCOUNTED
    if not cache or gap in {cache, cache + reasoning}:
        return bool(cache)
    system = str(_first(attributes, _SYSTEM) or "").lower()
    if not (call.cache_created_tokens or _MAY_EXCLUDE_CACHE.search(system)):
        return False
    return True if cache > prompt else None


def cache_tokens(call: Round) -> int:
    return (call.cached_input_tokens or 0) + (call.cache_created_tokens or 0)


def _biller(attributes: Json) -> str | None:
    system = str(_first(attributes, _SYSTEM) or "").lower()
    return next((host for pattern, host in _HOSTS.items() if re.search(pattern, system)), None)


def _first(attributes: Json, names: tuple[str, ...]) -> Any:
    for name in names:
        if (value := attributes.get(name)) is not None:
            return value
    return None


def _text(value: Any) -> str | None:
    return None if value is None else str(value)
