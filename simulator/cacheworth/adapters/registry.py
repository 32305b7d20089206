"""The adapters there are, by the name of their API."""

from collections.abc import Mapping
from typing import Any, Final

from cacheworth.adapters.adapter import Adapter
from cacheworth.adapters.anthropic.layout import AnthropicLayout
from cacheworth.adapters.bedrock.layout import ConverseLayout
from cacheworth.adapters.gemini.layout import GeminiLayout
from cacheworth.adapters.openai.layout import ChatLayout, ResponsesLayout
from cacheworth.adapters.shapes import GENERIC, METERS, api_of_response, api_of_usage

ADAPTERS: Final[Mapping[str, Adapter]] = {
    api: Adapter(
        api,
        {
            "anthropic": AnthropicLayout(),
            "bedrock-converse": ConverseLayout(),
            "gemini": GeminiLayout(),
            "openai-responses": ResponsesLayout(True),
        }.get(api, ChatLayout()),
    )
    for api in METERS
}

_ALIASES: Final = {
    "anthropic-messages": "anthropic",
    "bedrock": "bedrock-converse",
    "converse": "bedrock-converse",
    "google": "gemini",
    "vertex": "gemini",
    "vertex-ai": "gemini",
    "openai": "openai-chat",
    "openai-completions": "openai-chat",
    "azure": "openai-chat",
    "responses": "openai-responses",
    "z.ai": "zai",
    "dashscope": "qwen",
}


def adapter_for(api: str | None) -> Adapter:
    """An unknown API gets the generic adapter, which maps no option and keeps every counter."""
    name = (api or "").strip().lower().replace("_", "-")
    return ADAPTERS.get(_ALIASES.get(name, name), ADAPTERS[GENERIC])


def adapter_of_usage(usage: Any) -> Adapter | None:
    return ADAPTERS.get(api_of_usage(usage) or "")


def adapter_of_response(response: Any) -> Adapter | None:
    """The adapter of a response, or of one event of its stream, told by its shape."""
    return ADAPTERS.get(api_of_response(response) or "") if isinstance(response, Mapping) else None
