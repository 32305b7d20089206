"""The blocks of an Anthropic request: tools, system, messages."""

from typing import Any, ClassVar, Final

from msgspec import Raw

from cacheworth.adapters.anthropic.thinking import (
    check_thinking,
    replayed,
    thinking_part,
    thinking_settings,
)
from cacheworth.adapters.layout import Layout, last_with, require, tool_prompts, traits_in, unless
from cacheworth.adapters.marks import CACHE_CONTROL, settle_cache_control
from cacheworth.adapters.media import Media
from cacheworth.adapters.parts import (
    Location,
    Part,
    Trait,
    an_object,
    envelope,
    located,
    mark_of,
    spoken_by,
    text_of,
    tool_result,
)
from cacheworth.adapters.reading import MARKABLE, Reading, Rows, rows_of
from cacheworth.adapters.wire import Json, dig, label, objects
from cacheworth.model.prompts import Level

_IGNORED_SYSTEM_TEXT: Final = "x-anthropic-billing-header:"
_WEB_TOOLS: Final = ("web_search", "web_fetch")
_BUILT_IN_TOOL_TOKENS: Final = {
    "bash": 245,
    "text_editor": 700,
    "computer": 1200,
    "web_search": 1700,
    "web_fetch": 500,
    "code_execution": 2000,
    "memory": 1000,
}
"""The provider writes these tools' definitions itself."""
_CITATION_PROMPT_TOKENS: Final = 800
_ENCRYPTED_CHARACTERS_PER_TOKEN: Final = 6


class AnthropicLayout(Layout):
    vendor: ClassVar[str] = "anthropic"
    fields: ClassVar[dict[str, Any]] = {
        "tools": Raw,
        "system": Raw,
        "messages": list[Raw],
        **dict.fromkeys(("tool_choice", "thinking", "output_config", "output_format"), Any),
        **dict.fromkeys(("speed", "cache_control", "context_management"), Any),
        **dict.fromkeys(("max_tokens", "stream", "anthropic_version"), Any),
    }

    def rows(self, head: Json, reading: Reading, strict: bool) -> Rows:
        tools = reading.whole(head, "tools", _tools)
        messages = reading.each(head, "messages", _message)
        require(messages, "the request has no messages")
        traits = traits_in(rows_of(messages))
        if traits & Trait.SUMMARY:
            history = rows_of(messages)
            messages = history[last_with(history, Trait.SUMMARY) :].tobytes()
        choice, effort = head.get("tool_choice"), dig(head, "output_config", "effort")
        before_system, after_system = tool_prompts(
            reading, tools, dig(choice, "type") in ("any", "tool")
        )
        rows = rows_of(
            tools,
            before_system,
            reading.settings(
                Level.SYSTEM,
                speed=unless(head.get("speed"), "standard"),
                citations=bool(traits & Trait.CITED) or None,
            ),
            reading.hidden(Level.SYSTEM, _CITATION_PROMPT_TOKENS if traits & Trait.CITED else 0),
            reading.schema(("output_config", "format"), _format(head), Level.SYSTEM),
            reading.whole(head, "system", _system),
            reading.settings(
                Level.CONVERSATION,
                tool_choice=dig(choice, "name") or unless(dig(choice, "type"), "auto"),
                disable_parallel_tool_use=dig(choice, "disable_parallel_tool_use") or None,
                images=bool(traits & Trait.IMAGE) or None,
                **thinking_settings(head.get("thinking"), effort, reading.capabilities),
            ),
            after_system,
            messages,
        )
        if strict:
            _check(head, rows, reading)
        if traits & Trait.THINKING:
            rows = replayed(rows, head, reading.capabilities, strict)
        settle_cache_control(
            rows, head.get("cache_control"), reading.marks or CACHE_CONTROL, strict
        )
        return rows


def _format(head: Json) -> Any:
    return dig(head, "output_config", "format") or head.get("output_format")


def _check(head: Json, rows: Rows, reading: Reading) -> None:
    misplaced = (rows["mark"] != 0) & (rows["flags"] & MARKABLE == 0)
    require(not misplaced.any(), "a thinking block or empty text cannot carry cache_control")
    on_bedrock = (label(head, "anthropic_version") or "").startswith("bedrock")
    require(
        not (on_bedrock and head.get("cache_control")), "Bedrock takes no top-level cache_control"
    )
    check_thinking(head.get("thinking"), dig(head, "output_config", "effort"), reading.capabilities)
    if head.get("max_tokens") == 0:
        generates = (
            dig(head, "thinking", "type") == "enabled" or head.get("stream") or _format(head)
        )
        require(
            not generates and dig(head, "tool_choice", "type") not in ("tool", "any"),
            "max_tokens 0 cannot go with streaming, a thinking budget, a format or a forced tool",
        )


def _tools(tools: Any) -> list[Part]:
    """Deferred tools are outside the prefix. The web tools are part of the system prompt."""
    parts = []
    for location, tool in located(tools):
        if not tool.get("defer_loading"):
            family = (label(tool, "type") or "").rpartition("_")[0]
            level = Level.SYSTEM if family in _WEB_TOOLS else Level.TOOLS
            part = Part(
                location, "tool", envelope(tool, ("defer_loading",)), level, mark=mark_of(tool)
            )
            part.hidden_tokens = _BUILT_IN_TOOL_TOKENS.get(family, 0)
            parts.append(part)
    return sorted(parts, key=lambda part: part.level)


def _system(system: Any) -> list[Part]:
    return [
        Part(location, "text", text, Level.SYSTEM, mark=mark_of(block), markable=bool(text))
        for location, block in located(system or None)
        if not (text := text_of(block)).startswith(_IGNORED_SYSTEM_TEXT)
    ]


def _message(message: Any) -> list[Part]:
    role = label(an_object(message), "role") or ""
    return spoken_by(role, _content(message.get("content")))


def _content(content: Any) -> list[Part]:
    parts = []
    for location, block in located(content, "content"):
        part = _block(location, block)
        part.mark = mark_of(block) or part.mark
        parts.append(part)
    return parts


def _block(location: Location, block: Json) -> Part:
    kind = label(block, "type") or ""
    if kind == "text":
        text = text_of(block)
        return Part(location, "text", text, markable=bool(text))
    if kind in ("thinking", "redacted_thinking"):
        signature = label(block, "signature") or label(block, "data")
        return thinking_part(location, text_of(block, "thinking"), signature)
    if kind == "tool_result":
        pieces = _content(block.get("content"))
        result = {
            "tool_use_id": block.get("tool_use_id"),
            "is_error": bool(block.get("is_error")),
            "content": [piece.content for piece in pieces],
        }
        return tool_result(location, result, pieces)
    content = envelope(block)
    if kind.endswith("tool_use"):
        visible = [block.get("name"), block.get("input")]
        traits = Trait.CALL if kind == "tool_use" else 0
        return Part(location, "tool_call", content, visible=visible, traits=traits)
    if kind in ("image", "document"):
        return _media(location, content)
    part = Part(location, "other", content, traits=Trait.SUMMARY if kind == "compaction" else 0)
    if encrypted := [label(r, "encrypted_content") for r in objects(block.get("content"))]:
        part.visible = [envelope(r, ("encrypted_content",)) for r in objects(block["content"])]
        part.hidden_tokens = sum(len(e or "") for e in encrypted) // _ENCRYPTED_CHARACTERS_PER_TOKEN
    return part


def _media(location: Location, block: Json) -> Part:
    source = an_object(block.get("source"))
    part = Part(location, "media", {**block, "source": envelope(source)}, visible="")
    if source.get("type") in ("text", "content"):
        part.visible = source.get("data") or source.get("content") or ""
    else:
        part.media = (Media(label(source, "media_type") or block["type"], source.get("data")),)
    if block["type"] == "image":
        part.traits = Trait.IMAGE
    elif dig(block, "citations", "enabled"):
        part.traits = Trait.CITED
    return part
