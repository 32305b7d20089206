"""The blocks of Chat and Responses requests: settings, tools, schema, instructions, the rest."""

from typing import Any, ClassVar, Final

import msgspec
from msgspec import Raw

from cacheworth.adapters.layout import (
    Layout,
    require,
    tool_prompts,
    traits_in,
    unless,
    without_earlier_thinking,
)
from cacheworth.adapters.marks import (
    BREAKPOINTS,
    CACHE_CONTROL,
    settle_breakpoints,
    settle_cache_control,
    without_long_breakpoints,
)
from cacheworth.adapters.openai.items import (
    chat_message,
    instruction_parts,
    response_item,
    tool_parts,
)
from cacheworth.adapters.parts import UNSTATED_TTL, Part, Trait, spoken_by
from cacheworth.adapters.reading import MARKABLE, ROW, Reading, Rows, rows_of
from cacheworth.adapters.wire import Json, dig
from cacheworth.model.prompts import Level

_SETTINGS: Final = (
    *("tool_choice", "parallel_tool_calls", "service_tier", "reasoning", "thinking"),
    *("cache_control", "prompt_cache_options"),
)
_SYSTEM, _CONVERSATION, _TOOLS = int(Level.SYSTEM), int(Level.CONVERSATION), int(Level.TOOLS)


class ChatLayout(Layout):
    vendor: ClassVar[str] = "openai"
    fields: ClassVar[dict[str, Any]] = {
        "tools": Raw,
        "messages": list[Raw],
        **dict.fromkeys((*_SETTINGS, "response_format", "reasoning_effort", "verbosity"), Any),
    }
    schema_location: ClassVar[tuple[str, ...]] = ("response_format",)

    long_breakpoints: ClassVar[bool] = False

    def rows(self, head: Json, reading: Reading, strict: bool) -> Rows:
        messages = self.messages(head, reading)
        require(messages, "the request has no messages")
        history = rows_of(messages)
        traits = traits_in(history)
        # Instructions that come later in a conversation are part of it.
        is_later = history["level"] != _SYSTEM
        opening = int(is_later.argmax()) if is_later.any() else len(history)
        history["level"][opening:] = _CONVERSATION
        if traits & Trait.THINKING and self._strips_thinking(head, reading):
            history = without_earlier_thinking(history)
        messages, cut = history.tobytes(), opening * ROW.itemsize
        first, later = self._settings(head, reading, traits)
        tools = reading.whole(head, "tools", tool_parts)
        schema = unless(dig(head, *self.schema_location), {"type": "text"})
        is_forced = head.get("tool_choice") not in (None, "auto", "none")
        before_system, after_system = tool_prompts(reading, tools, is_forced)
        rows = rows_of(
            reading.settings(Level.TOOLS, **first),
            tools,
            reading.schema(self.schema_location, schema, Level.TOOLS),
            before_system,
            messages[:cut],
            reading.settings(Level.CONVERSATION, **later),
            after_system,
            messages[cut:],
        )
        self._settle_marks(rows, head, reading, strict)
        return rows

    def messages(self, head: Json, reading: Reading) -> bytes:
        return reading.each(head, "messages", chat_message)

    def _strips_thinking(self, head: Json, reading: Reading) -> bool:
        context = dig(head, "reasoning", "context")
        stripped = reading.capabilities.earlier_thinking == "stripped"
        return context == "current_turn" or (stripped and context != "all_turns")

    def _settings(self, head: Json, reading: Reading, traits: int) -> tuple[Json, Json]:
        """The settings whose change loses everything, and those that lose the conversation."""
        capabilities = reading.capabilities
        effort = head.get("reasoning_effort") or dig(head, "reasoning", "effort")
        usual = {True: "enabled", False: "disabled", None: None}[capabilities.thinking_by_default]
        settings = {
            "effort": unless(effort, capabilities.default_effort),
            "thinking": unless(dig(head, "thinking", "type"), usual),
            "budget": dig(head, "reasoning", "max_tokens"),
            "parallel_tool_calls": unless(head.get("parallel_tool_calls"), True),
            "verbosity": unless(head.get("verbosity") or dig(head, "text", "verbosity"), "medium"),
        }
        if reading.vendor == "anthropic":
            choice, images = unless(head.get("tool_choice"), "auto"), traits & Trait.IMAGE
            return {}, {**settings, "tool_choice": choice, "images": bool(images) or None}
        return {**settings, "service_tier": unless(head.get("service_tier"), "auto", "default")}, {}

    def _settle_marks(self, rows: Rows, head: Json, reading: Reading, strict: bool) -> None:
        options, marks = head.get("prompt_cache_options"), rows["mark"]
        rules = reading.marks or (BREAKPOINTS if options else CACHE_CONTROL)
        if rules.automatic or reading.capabilities.cache_in_tools is False:
            rows["flags"][rows["level"] == _TOOLS] &= 0xFF ^ MARKABLE
        if rules.automatic:
            if rules.long_ttl is None:
                # A gateway turns each `cache_control` into a breakpoint, which loses its TTL.
                marks[marks > 0] = UNSTATED_TTL
            if strict and not self.long_breakpoints:
                rules = without_long_breakpoints(rules)
            settle_breakpoints(rows, options, rules, strict)
            return
        if reading.vendor != "anthropic" and reading.marks:
            # Other vendors use the latest markers, and do not refuse the rest.
            marks[marks.nonzero()[0][: -rules.max_marks]] = 0
        settle_cache_control(rows, head.get("cache_control"), rules, strict)


class ResponsesLayout(ChatLayout):
    fields: ClassVar[dict[str, Any]] = {
        "tools": Raw,
        "instructions": Raw,
        "input": list[Raw] | str | None,
        **dict.fromkeys(
            (*_SETTINGS, "text", "previous_response_id", "conversation", "prompt"), Any
        ),
    }
    schema_location: ClassVar[tuple[str, ...]] = ("text", "format")
    long_breakpoints: ClassVar[bool] = True

    def rows(self, head: Json, reading: Reading, strict: bool) -> Rows:
        if head.get("previous_response_id") or head.get("conversation") or head.get("prompt"):
            return rows_of()
        return super().rows(head, reading, strict)

    def messages(self, head: Json, reading: Reading) -> bytes:
        instructions = reading.whole(head, "instructions", instruction_parts)
        if isinstance(head.get("input"), str):
            text = {"input": Raw(msgspec.json.encode(head["input"]))}
            return instructions + reading.whole(text, "input", _bare_input)
        return instructions + reading.each(head, "input", response_item)


def _bare_input(text: str) -> list[Part]:
    return spoken_by("user", [Part((), "text", text)])
