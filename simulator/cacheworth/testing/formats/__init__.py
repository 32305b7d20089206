"""How the offline provider answers in each API."""

from collections.abc import Mapping
from typing import Final

from cacheworth.testing.formats.anthropic import Messages
from cacheworth.testing.formats.format import Format
from cacheworth.testing.formats.gemini import GenerateContent
from cacheworth.testing.formats.openai import Chat, CompatibleChat, Responses

FORMATS: Final[Mapping[str, Format]] = {
    "anthropic": Messages(),
    "gemini": GenerateContent(),
    "openai-chat": Chat(),
    "openai-responses": Responses(),
    **dict.fromkeys(("openrouter", "deepseek", "xai", "zai", "qwen"), CompatibleChat()),
}
