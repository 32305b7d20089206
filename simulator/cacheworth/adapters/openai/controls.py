"""Options as the fields of Chat and Responses."""

from collections.abc import Mapping
from typing import Any, ClassVar

from cacheworth.adapters.controls import NOT_TAKEN, Controls
from cacheworth.adapters.marks import without_long_breakpoints
from cacheworth.adapters.plan import Draft
from cacheworth.adapters.wire import Json
from cacheworth.catalog.rules import MarkRules
from cacheworth.model.adjustments import Option
from cacheworth.model.duration import format_duration
from cacheworth.model.options import Tool
from cacheworth.model.prompts import Level


class CompatibleControls(Controls):
    """What every dialect of Chat shares."""

    paths: ClassVar[Mapping[Option, str]] = {
        Option.TEMPERATURE: "temperature",
        Option.TOP_P: "top_p",
        Option.MAX_TOKENS: "max_tokens",
        Option.PRESENCE_PENALTY: "presence_penalty",
        Option.FREQUENCY_PENALTY: "frequency_penalty",
        Option.TOOLS: "tools",
        Option.TOOL_CHOICE: "tool_choice",
        Option.RESPONSE_FORMAT: "response_format",
        Option.REASONING: "reasoning_effort",
    }
    takes_marks: ClassVar[bool] = True

    def tools(self, tools: tuple[Tool, ...]) -> list[Json]:
        return [{"type": "function", "function": tool.model_dump()} for tool in tools]

    def response_format(self, draft: Draft, schema: Json | None) -> Any:
        if schema is None:
            return {"type": "json_object"}
        return {"type": "json_schema", "json_schema": {"name": "response", "schema": schema}}

    def offered(self, rules: MarkRules) -> MarkRules:
        return without_long_breakpoints(rules)

    def mark_fields(self, draft: Draft, rules: MarkRules) -> None:
        """Where the provider marks the latest message unasked, that is the conversation's mark."""
        if not rules.automatic:
            return
        ttl = draft.marks.get(Level.CONVERSATION)
        implicit = {"mode": "implicit", "ttl": format_duration(ttl or 0)}
        draft.fields["prompt_cache_options"] = implicit if ttl else {"mode": "explicit"}

    def send_effort(self, draft: Draft) -> None:
        if draft.capabilities.efforts == ():
            draft.drop(Option.REASONING, NOT_TAKEN)
        elif draft.options.reasoning:
            draft.fields[self.paths[Option.REASONING]] = draft.effort(draft.capabilities.efforts)


class EffortControls(CompatibleControls):
    """A dialect whose only control of thinking is the effort."""

    caches_unasked: ClassVar[bool] = True

    def thinking(self, draft: Draft) -> None:
        capabilities = draft.capabilities
        if draft.options.thinking != "off":
            draft.drop(Option.THINKING, "the API takes only an effort")
            self.send_effort(draft)
            return
        if capabilities.efforts == ():
            draft.drop(Option.THINKING, NOT_TAKEN)
        else:
            assumed_off = capabilities.efforts is None and capabilities.thinking_off is not False
            draft.fields[self.paths[Option.REASONING]] = (
                "none" if assumed_off else draft.lowest_effort()
            )
        draft.overrule_reasoning()


class ChatControls(EffortControls):
    paths: ClassVar[Mapping[Option, str]] = {
        **CompatibleControls.paths,
        Option.MAX_TOKENS: "max_completion_tokens",
    }


class ResponsesControls(EffortControls):
    paths: ClassVar[Mapping[Option, str]] = {
        Option.TEMPERATURE: "temperature",
        Option.TOP_P: "top_p",
        Option.MAX_TOKENS: "max_output_tokens",
        Option.TOOLS: "tools",
        Option.TOOL_CHOICE: "tool_choice",
        Option.RESPONSE_FORMAT: "text.format",
        Option.REASONING: "reasoning.effort",
    }

    def tools(self, tools: tuple[Tool, ...]) -> list[Json]:
        return [{"type": "function", **tool.model_dump(), "strict": False} for tool in tools]

    def response_format(self, draft: Draft, schema: Json | None) -> Any:
        if schema is None:
            return {"type": "json_object"}
        return {"type": "json_schema", "name": "response", "schema": schema}

    def offered(self, rules: MarkRules) -> MarkRules:
        return rules
