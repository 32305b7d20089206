"""The adapters there are, by the name of their API."""

from collections.abc import Mapping
from typing import Any, Final

from cacheworth.adapters.adapter import Adapter
from cacheworth.adapters.anthropic.controls import AnthropicControls
from cacheworth.adapters.anthropic.layout import AnthropicLayout
from cacheworth.adapters.anthropic.writer import AnthropicWriter
from cacheworth.adapters.bedrock.controls import ConverseControls
from cacheworth.adapters.bedrock.layout import ConverseLayout
from cacheworth.adapters.bedrock.writer import ConverseWriter
from cacheworth.adapters.controls import Controls
from cacheworth.adapters.gemini.controls import GeminiControls
from cacheworth.adapters.gemini.layout import GeminiLayout
from cacheworth.adapters.gemini.writer import GeminiWriter
from cacheworth.adapters.openai.controls import (
    ChatControls,
    CompatibleControls,
    EffortControls,
    ResponsesControls,
)
from cacheworth.adapters.openai.dialects import OpenRouterControls, SwitchControls
from cacheworth.adapters.openai.layout import ChatLayout, ResponsesLayout
from cacheworth.adapters.openai.writer import ChatWriter, ResponsesWriter
from cacheworth.adapters.shapes import GENERIC, api_of_response, api_of_usage
from cacheworth.catalog import Model


def _chat(api: str, controls: Controls, thought_field: str | None = None) -> Adapter:
    return Adapter(api, ChatLayout(), controls, ChatWriter(thought_field))


ADAPTERS: Final[Mapping[str, Adapter]] = {
    adapter.api: adapter
    for adapter in (
        Adapter("anthropic", AnthropicLayout(), AnthropicControls(), AnthropicWriter()),
        Adapter("bedrock-converse", ConverseLayout(), ConverseControls(), ConverseWriter()),
        Adapter("gemini", GeminiLayout(), GeminiControls(), GeminiWriter()),
        Adapter("openai-responses", ResponsesLayout(), ResponsesControls(), ResponsesWriter()),
        _chat("openai-chat", ChatControls()),
        _chat("openrouter", OpenRouterControls(), "reasoning"),
        _chat("litellm", EffortControls(), "reasoning_content"),
        _chat("deepseek", SwitchControls(), "reasoning_content"),
        _chat("zai", SwitchControls(), "reasoning_content"),
        _chat("xai", EffortControls(), "reasoning_content"),
        _chat("qwen", CompatibleControls(), "reasoning_content"),
        _chat("ollama", Controls()),
        _chat(GENERIC, Controls()),
    )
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


def adapter_of_model(model: Model) -> Adapter:
    """A model's own API or, for a user's model that names none, one that can express its cache."""
    return adapter_for(model.api or ("anthropic" if model.cache.marks else "openai-chat"))


def adapter_of_usage(usage: Any) -> Adapter | None:
    return ADAPTERS.get(api_of_usage(usage) or "")


def adapter_of_response(response: Any) -> Adapter | None:
    """The adapter of a response, or of one event of its stream, told by its shape."""
    return ADAPTERS.get(api_of_response(response) or "") if isinstance(response, Mapping) else None
