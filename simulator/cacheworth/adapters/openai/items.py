"""The parts of Chat messages and of Responses items."""

from typing import Any, Final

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
)
from cacheworth.adapters.wire import Json, dig, label
from cacheworth.model.prompts import Level

INSTRUCTING_ROLES: Final = ("system", "developer")

_BOOKKEEPING: Final = ("id", "status")
_ENCRYPTED_CHARACTERS_PER_TOKEN: Final = 8
_REFERENCED_ITEM_TOKENS: Final = 50


def tool_parts(tools: Any) -> list[Part]:
    parts = []
    for location, tool in located(tools):
        if not tool.get("defer_loading"):
            content = envelope(tool, ("defer_loading",))
            if isinstance(function := content.get("function"), dict):
                content["function"] = envelope(function)
            parts.append(Part(location, "tool", content, Level.TOOLS, mark=mark_of(tool)))
    return parts


def instruction_parts(instructions: Any) -> list[Part]:
    if not (text := label(instructions)):
        return []
    return spoken_by("system", [Part((), "text", text, Level.SYSTEM, markable=False)])


def chat_message(message: Any) -> list[Part]:
    parts = _content(an_object(message), "content")
    for key in ("reasoning_content", "reasoning"):
        if thought := label(message, key):
            parts.insert(
                0, Part((key,), "thinking", thought, markable=False, traits=Trait.THINKING)
            )
            break
    for location, call in located(message.get("tool_calls"), "tool_calls"):
        function = call.get("function") or call.get("custom")
        parts.append(_call(location, call.get("id"), an_object(function)))
    if parts:
        parts[-1].mark = mark_of(message) or parts[-1].mark
    if message.get("role") in ("tool", "function"):
        return _result(message.get("tool_call_id"), parts)
    return _message(message, parts)


def response_item(item: Any) -> list[Part]:
    kind = label(an_object(item), "type") or "message"
    if kind == "message":
        parts = _content(item, "content")
        for part in parts:
            part.markable = item.get("role") != "assistant"
        return _message(item, parts)
    if kind in ("function_call", "custom_tool_call"):
        return [_call((), item.get("call_id"), item)]
    if kind.endswith("_output") and isinstance(item.get("output"), str | list):
        return _result(item.get("call_id"), _content(item, "output"))
    if kind == "item_reference":
        return [
            Part(
                (), "other", item, visible="", markable=False, hidden_tokens=_REFERENCED_ITEM_TOKENS
            )
        ]
    part = Part((), "other", envelope(item, _BOOKKEEPING), markable=False)
    if kind in ("reasoning", "compaction"):
        encrypted = text_of(item, "encrypted_content")
        part.visible = item.get("content") or ""
        part.hidden_tokens = len(encrypted) // _ENCRYPTED_CHARACTERS_PER_TOKEN
        if kind == "reasoning":
            part.kind, part.traits, part.content = "thinking", Trait.THINKING, envelope(item)
    elif kind == "computer_call_output":
        part.visible, part.traits = "", Trait.RESULT | Trait.MESSAGE_END
        part.media = (Media("image", dig(item, "output", "image_url")),)
    elif kind == "image_generation_call":
        part.visible, part.media = "", (Media("image", item.get("result")),)
    return [part]


def _message(message: Json, parts: list[Part]) -> list[Part]:
    role = label(message, "role") or ""
    if role in INSTRUCTING_ROLES:
        role = "system"
        for part in parts:
            part.level = Level.SYSTEM
    return spoken_by(role, parts)


def _call(location: Location, call_id: Any, function: Json) -> Part:
    name, arguments = function.get("name"), function.get("arguments") or function.get("input")
    content = {"id": call_id, "name": name, "arguments": arguments}
    visible = f"{name} {arguments}"
    return Part(location, "tool_call", content, visible=visible, markable=False, traits=Trait.CALL)


def _result(call_id: Any, parts: list[Part]) -> list[Part]:
    parts = parts or [Part((), "text", "", markable=False)]
    for part in parts:
        part.traits |= Trait.RESULT
        if part.kind == "text":
            part.kind = "tool_result"
    return spoken_by(f"tool {call_id}", parts)


def _content(item: Json, key: str) -> list[Part]:
    parts = []
    for location, block in located(item.get(key) or None, key):
        part = _block(location, block)
        part.mark = mark_of(block)
        parts.append(part)
    return parts


def _block(location: Location, block: Json) -> Part:
    kind = (label(block, "type") or "").removeprefix("input_").removeprefix("output_")
    if kind == "text":
        return Part(location, "text", text_of(block))
    content = envelope(block)
    if kind.startswith("image"):
        media = Media("image", dig(block, "image_url", "url") or block.get("image_url"))
    elif kind in ("file", "audio", "video_url"):
        media = Media(kind, dig(block, "file", "file_data") or block.get("file_data"))
    else:
        return Part(location, "other", content)
    traits = Trait.IMAGE if media.is_image else 0
    return Part(location, "media", content, visible="", media=(media,), traits=traits)
