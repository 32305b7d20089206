"""The blocks of a Gemini request: instructions, tools, schema, contents."""

from typing import Any, ClassVar, Final

from msgspec import Raw

from cacheworth.adapters.gemini.meter import field, spellings
from cacheworth.adapters.layout import Layout, require
from cacheworth.adapters.media import Media
from cacheworth.adapters.parts import (
    Location,
    Part,
    Trait,
    an_object,
    envelope,
    located,
    spoken_by,
    text_of,
    tool_result,
)
from cacheworth.adapters.reading import Reading, Rows, rows_of
from cacheworth.adapters.wire import Json, label
from cacheworth.catalog.capabilities import Capabilities
from cacheworth.model.prompts import Level

HELD_BY_RESOURCE: Final = ("systemInstruction", "tools", "toolConfig")
SCHEMA_FIELDS: Final = ("responseJsonSchema", "responseSchema")


def spelled(body: Json, name: str) -> str:
    """The spelling that a body uses for a field."""
    camel, snake = spellings(name)
    return snake if snake in body else camel


class GeminiLayout(Layout):
    vendor: ClassVar[str] = "google"
    fields: ClassVar[dict[str, Any]] = {
        "contents": list[Raw] | None,
        **dict.fromkeys((*spellings("systemInstruction"), "tools", *spellings("toolConfig")), Raw),
        **dict.fromkeys((*spellings("generationConfig"), *spellings("cachedContent")), Any),
    }

    def rows(self, head: Json, reading: Reading, strict: bool) -> Rows:
        config = field(head, "generationConfig")
        if strict:
            _check(head, field(config, "thinkingConfig"), reading.capabilities)
        if field(head, "cachedContent"):
            return rows_of()
        schemas = [
            reading.schema(
                (spelled(head, "generationConfig"), spelled(config, name)), schema, Level.TOOLS
            )
            for name in SCHEMA_FIELDS
            if (schema := field(config, name))
        ]
        rows = rows_of(
            reading.whole(head, spelled(head, "systemInstruction"), _instructions),
            reading.whole(head, "tools", _tools),
            *schemas,
            reading.each(head, "contents", _content),
        )
        require(len(rows), "the request has no contents")
        return rows


def _check(head: Json, thinking: Any, capabilities: Capabilities) -> None:
    if field(head, "cachedContent"):
        stated = [bytes(field(head, name) or b"null") for name in HELD_BY_RESOURCE]
        require(
            all(value in (b"null", b"[]") for value in stated),
            "a request with cachedContent cannot set systemInstruction, tools or toolConfig",
        )
    level, budget = field(thinking, "thinkingLevel"), field(thinking, "thinkingBudget")
    require(level is None or budget is None, "thinkingLevel and thinkingBudget exclude each other")
    require(level is None or capabilities.efforts != (), "the model takes no thinkingLevel")
    takes_budget = capabilities.budget_thinking is not False
    require(budget is None or takes_budget, "the model takes no thinkingBudget")


def _instructions(instruction: Any) -> list[Part]:
    is_bare = instruction is None or isinstance(instruction, str)
    blocks = (
        located(instruction) if is_bare else located(an_object(instruction).get("parts"), "parts")
    )
    parts = [_part(*each) for each in blocks]
    for part in parts:
        part.level = Level.SYSTEM
    return parts


def _tools(tools: Any) -> list[Part]:
    parts = []
    for location, tool in located([tools] if isinstance(tools, dict) else tools):
        key = spelled(tool, "functionDeclarations")
        declared = located(tool.get(key), *location, key)
        if built_in := envelope(tool, (key,)):
            declared.append((location, built_in))
        parts += [Part(at, "tool", envelope(each), Level.TOOLS) for at, each in declared]
    return parts


def _content(content: Any) -> list[Part]:
    role = label(an_object(content), "role") or "user"
    return spoken_by(role, [_part(*each) for each in located(content.get("parts"), "parts")])


def _part(location: Location, block: Json) -> Part:
    if "text" in block and block["text"] is not None:
        return Part(location, "thinking" if block.get("thought") else "text", text_of(block))
    if call := field(block, "functionCall"):
        return Part(location, "tool_call", envelope(an_object(call), ("id",)), traits=Trait.CALL)
    if result := field(block, "functionResponse"):
        stated = Part(location, "other", envelope(an_object(result), ("id", "parts")))
        files = [_part(*each) for each in located(result.get("parts"))]
        return tool_result(location, envelope(result, ("id",)), [stated, *files])
    content = envelope(block, ("thought", *spellings("thoughtSignature")))
    if file := field(block, "inlineData") or field(block, "fileData"):
        media = Media(label(field(file, "mimeType")) or "", field(file, "data"))
        return Part(location, "media", content, visible="", media=(media,))
    return Part(location, "other", content)
