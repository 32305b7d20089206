"""Telling APIs apart by the shape of what they answer."""

from collections.abc import Mapping
from typing import Any, Final

from cacheworth.adapters.anthropic import meter as anthropic
from cacheworth.adapters.bedrock import meter as bedrock
from cacheworth.adapters.gemini import meter as gemini
from cacheworth.adapters.meter import Meter, Native
from cacheworth.adapters.openai import meter as openai
from cacheworth.adapters.wire import dig, label

GENERIC: Final = "generic"

METERS: Final[Mapping[str, Meter]] = {
    "anthropic": anthropic.AnthropicMeter(anthropic.USAGE),
    "bedrock-converse": bedrock.ConverseMeter(bedrock.USAGE),
    "gemini": gemini.GeminiMeter(gemini.USAGE),
    "openai-responses": openai.OpenAIMeter(openai.RESPONSES),
    "openai-chat": openai.OpenAIMeter(openai.CHAT),
    "openrouter": openai.OpenRouterMeter(openai.CHAT),
    "litellm": openai.OpenAIMeter(openai.LITELLM),
    "deepseek": openai.OpenAIMeter(openai.DEEPSEEK),
    "xai": openai.OpenAIMeter(openai.XAI),
    "zai": openai.OpenAIMeter(openai.ZAI),
    "qwen": openai.OpenAIMeter(openai.QWEN),
    "ollama": openai.OllamaMeter(openai.OLLAMA),
    GENERIC: Meter(),
}

_TELLTALES: Final = (
    ("prompt_cache_hit_tokens", "deepseek"),
    ("is_byok", "openrouter"),
    ("cost_details", "openrouter"),
    ("cache_creation_input_tokens", "litellm"),
    ("cache_read_input_tokens", "litellm"),
    ("cost_in_usd_ticks", "xai"),
    ("num_sources_used", "xai"),
)
"""Keys that name the dialect of a Chat usage object."""

_BESIDE_INPUT_TOKENS: Final = {
    "cached_input_tokens": GENERIC,
    "cache_created_tokens": GENERIC,
    "input_tokens_details": "openai-responses",
    "cache_read_input_tokens": "anthropic",
    "cache_creation_input_tokens": "anthropic",
}


def api_of_usage(usage: Any) -> str | None:
    if not isinstance(usage, Mapping):
        return None
    if "prompt_tokens" in usage or "prompt_cache_hit_tokens" in usage:
        if dig(usage, "prompt_tokens_details", "cache_creation_input_tokens") is not None:
            return "qwen"
        return next((api for key, api in _TELLTALES if key in usage), "openai-chat")
    if "input_tokens" in usage:
        bare = "openai-responses" if "total_tokens" in usage else "anthropic"
        return next(
            (api for key, api in _BESIDE_INPUT_TOKENS.items() if usage.get(key) is not None), bare
        )
    return next((api for api, meter in METERS.items() if meter.fits(usage)), None)


def meter_for(api: str, usage: Native) -> Meter:
    """The named API's meter, unless the usage is plainly in another format.

    A provider may speak several, and `input_tokens` means one thing to Anthropic and another to
    Responses, so there the cache counters decide.
    """
    meter = METERS[api]
    shares_name = meter.usage_map.input == ("input_tokens",)
    is_told = shares_name and any(usage.get(key) is not None for key in _BESIDE_INPUT_TOKENS)
    if api != GENERIC and meter.fits(usage) and not is_told:
        return meter
    return METERS[api_of_usage(usage) or api]


def api_of_response(response: Native) -> str | None:
    """The API of a response, or of one event of its stream."""
    if METERS["gemini"].usage_of(response) is not None or "candidates" in response:
        return "gemini"
    kind = label(response, "type") or label(response, "object") or ""
    if kind.startswith("response"):
        return "openai-responses"
    if kind in ("message", "message_start", "message_delta"):
        return "anthropic"
    usage = METERS["bedrock-converse"].usage_of(response) or dig(response, "metadata", "usage")
    if api := api_of_usage(usage):
        return api
    if kind.startswith("chat.completion"):
        return "openai-chat"
    return "ollama" if METERS["ollama"].fits(response) else None
