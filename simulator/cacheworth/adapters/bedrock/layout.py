"""The blocks of a Converse request. A `cachePoint` marks the block before it."""

from collections.abc import Callable
from typing import Any, ClassVar, Final, TypedDict

import numpy as np
from msgspec import Raw

from cacheworth.adapters.anthropic.thinking import (
    check_thinking,
    replayed,
    thinking_part,
    thinking_settings,
)
from cacheworth.adapters.layout import Layout, require, tool_prompts, traits_in, unless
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

_MEDIA: Final = ("image", "document", "video", "audio")


class _ToolConfig(TypedDict, total=False):
    tools: Raw
    toolChoice: Any


class ConverseLayout(Layout):
    vendor: ClassVar[str] = "anthropic"
    fields: ClassVar[dict[str, Any]] = {
        "toolConfig": _ToolConfig | None,
        "system": Raw,
        "messages": list[Raw],
        "outputConfig": Any,
        "additionalModelRequestFields": dict[str, Any] | None,
    }

    def rows(self, head: Json, reading: Reading, strict: bool) -> Rows:
        capabilities = reading.capabilities
        config, native = (
            head.get("toolConfig") or {},
            head.get("additionalModelRequestFields") or {},
        )
        tools = reading.whole(config, "tools", _tools, within=("toolConfig",))
        messages = reading.each(head, "messages", _message)
        require(messages, "the request has no messages")
        system = reading.whole(head, "system", _system)
        traits = traits_in(rows_of(tools, system, messages))
        effort = dig(head, "outputConfig", "effort") or dig(native, "output_config", "effort")
        schema = dig(head, "outputConfig", "textFormat")
        choice = unless(config.get("toolChoice"), {"auto": {}})
        before_system, after_system = tool_prompts(reading, tools, bool(choice))
        rows = rows_of(
            tools,
            before_system,
            reading.schema(("outputConfig", "textFormat"), schema, Level.SYSTEM),
            system,
            reading.settings(
                Level.CONVERSATION,
                tool_choice=choice,
                images=bool(traits & Trait.IMAGE) or None,
                **thinking_settings(native.get("thinking"), effort, capabilities),
            ),
            after_system,
            messages,
        )
        if traits & Trait.LONE_MARK:
            rows = _with_lone_marks_moved_back(rows)
        if capabilities.cache_in_tools is False:
            in_tools = rows["level"] == Level.TOOLS
            require(
                not strict or not rows["mark"][in_tools].any(),
                "the model takes no cachePoint in tools",
            )
            rows["flags"][in_tools] &= 0xFF ^ MARKABLE
        if strict:
            check_thinking(native.get("thinking"), effort, capabilities)
        if traits & Trait.THINKING:
            rows = replayed(rows, native, capabilities, strict)
        settle_cache_control(rows, None, reading.marks or CACHE_CONTROL, strict)
        return rows


def _with_lone_marks_moved_back(rows: Rows) -> Rows:
    (lone,) = (rows["traits"] & Trait.LONE_MARK).nonzero()
    (blocks,) = (rows["flags"] & MARKABLE).nonzero()
    for index in lone:
        rows["mark"][blocks[blocks < index][-1:]] = rows["mark"][index]
    return np.delete(rows, lone)


def _marked(
    blocks: list[tuple[Location, Json]], read: Callable[[Location, Json], Part]
) -> list[Part]:
    """InvokeModel on Nova puts the `cachePoint` inside the block that it marks."""
    parts: list[Part] = []
    for location, block in blocks:
        require(
            location and isinstance(location[-1], int), "Converse takes content as a list of blocks"
        )
        if content := envelope(block):
            parts.append(read(location, content))
        elif not parts:
            parts.append(Part(location, "other", "", markable=False, traits=Trait.LONE_MARK))
        parts[-1].mark = mark_of(block) or parts[-1].mark
    return parts


def _tools(tools: Any) -> list[Part]:
    return _marked(located(tools), lambda at, tool: Part(at, "tool", tool, Level.TOOLS))


def _system(system: Any) -> list[Part]:
    parts = _marked(located(system), _block)
    for part in parts:
        part.level = Level.SYSTEM
    return parts


def _message(message: Any) -> list[Part]:
    role = label(an_object(message), "role") or ""
    return spoken_by(role, _marked(located(message.get("content"), "content"), _block))


def _block(location: Location, block: Json) -> Part:
    if "text" in block:
        return Part(location, "text", text_of(block))
    if "reasoningContent" in block:
        thought = an_object(dig(block, "reasoningContent", "reasoningText") or {})
        signature = label(thought, "signature") or label(
            block, "reasoningContent", "redactedContent"
        )
        return thinking_part(location, text_of(thought), signature)
    if "toolUse" in block:
        call = envelope(an_object(block["toolUse"]))
        visible = [call.get("name"), call.get("input")]
        return Part(location, "tool_call", call, visible=visible, traits=Trait.CALL)
    if "toolResult" in block:
        result = envelope(an_object(block["toolResult"]))
        pieces = [_block(location, piece) for piece in objects(result.get("content"))]
        return tool_result(location, result, pieces)
    for kind in _MEDIA:
        if kind in block:
            media_type = f"{kind}/{label(block, kind, 'format')}"
            media = Media(media_type, dig(block, kind, "source", "bytes"))
            traits = Trait.IMAGE if media.is_image else 0
            return Part(location, "media", block, visible="", media=(media,), traits=traits)
    return Part(location, "other", block)
