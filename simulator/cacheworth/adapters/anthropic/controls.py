"""Options as Anthropic's fields."""

from collections.abc import Mapping
from typing import Any, ClassVar

from cacheworth.adapters.anthropic.thinking import MIN_BUDGET
from cacheworth.adapters.controls import Controls
from cacheworth.adapters.marks import CACHE_CONTROL
from cacheworth.adapters.plan import BUDGET_OF_EFFORT, Draft
from cacheworth.adapters.wire import Json, dig
from cacheworth.catalog.rules import MarkRules
from cacheworth.model.adjustments import Option
from cacheworth.model.options import Tool

_NO_BUDGET = "model does not accept a thinking budget"


def claude_budget(draft: Draft, budget: int) -> int | None:
    """A budget fitted to its minimum and below `max_tokens`, or None if there is no room."""
    capabilities = draft.capabilities
    limits = [
        limit - 1 for limit in (draft.options.max_tokens, capabilities.max_output_tokens) if limit
    ]
    least = capabilities.min_budget or MIN_BUDGET
    most = min([*limits, capabilities.max_budget or max(budget, least)])
    if most >= least:
        return draft.fitted_budget(budget, least, most)
    option = Option.REASONING if draft.options.thinking is None else Option.THINKING
    draft.drop(option, f"max_tokens leaves no room for the minimum budget of {least}")
    return None


class AnthropicControls(Controls):
    paths: ClassVar[Mapping[Option, str]] = {
        Option.TEMPERATURE: "temperature",
        Option.TOP_P: "top_p",
        Option.MAX_TOKENS: "max_tokens",
        Option.TOOLS: "tools",
        Option.TOOL_CHOICE: "tool_choice",
        Option.RESPONSE_FORMAT: "output_config.format",
        Option.REASONING: "output_config.effort",
        Option.THINKING: "thinking",
    }
    max_temperature: ClassVar[float] = 1.0
    assumed_marks: ClassVar[MarkRules | None] = CACHE_CONTROL
    takes_marks: ClassVar[bool] = True

    def thinking(self, draft: Draft) -> None:
        thinking, capabilities = draft.options.thinking, draft.capabilities
        if thinking is None:
            self._reasoning_alone(draft)
            return
        if thinking == "off":
            self._off(draft)
        elif thinking == "adaptive" and capabilities.adaptive_thinking is False:
            budget = self._budget(draft, BUDGET_OF_EFFORT[draft.options.reasoning or "medium"])
            if budget:
                draft.adjust(Option.THINKING, budget, "the model has no adaptive thinking")
        elif thinking == "adaptive" or capabilities.budget_thinking is False:
            draft.fields[self.paths[Option.THINKING]] = {"type": "adaptive"}
            draft.adjust(Option.THINKING, "adaptive", _NO_BUDGET)
        else:
            self._budget(draft, thinking)
        if thinking == "off" or capabilities.efforts == ():
            draft.overrule_reasoning()
        elif draft.options.reasoning:
            self._effort(draft)

    def conflict(self, draft: Draft, option: Option) -> str | None:
        mode, options = dig(draft.fields, self.paths[Option.THINKING], "type"), draft.options
        clashes = {
            Option.TEMPERATURE: options.temperature != 1,
            Option.TOP_P: (options.top_p or 0) < 0.95,
            Option.TOOL_CHOICE: options.tool_choice == "required" and mode == "enabled",
        }
        is_refused = mode in ("enabled", "adaptive") and clashes.get(option)
        return "the model does not take this value while thinking" if is_refused else None

    def tools(self, tools: tuple[Tool, ...]) -> list[Json]:
        return [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in tools
        ]

    def tool_choice(self, choice: str) -> Any:
        return {"type": "any" if choice == "required" else choice}

    def response_format(self, draft: Draft, schema: Json | None) -> Any:
        return None if schema is None else {"type": "json_schema", "schema": schema}

    def _reasoning_alone(self, draft: Draft) -> None:
        """Low, medium and high are budgets wherever a budget is taken."""
        level, capabilities = draft.options.reasoning or "medium", draft.capabilities
        if capabilities.budget_thinking is False:
            self._effort(draft)
            draft.adjust(Option.REASONING, "output_config.effort", _NO_BUDGET, "budget_tokens")
        elif level not in ("low", "medium", "high") and capabilities.efforts != ():
            self._effort(draft)
        elif budget := self._budget(draft, BUDGET_OF_EFFORT[level]):
            draft.adjust(Option.REASONING, f"budget_tokens {budget}", "sent as a thinking budget")

    def _off(self, draft: Draft) -> None:
        capabilities, path = draft.capabilities, self.paths[Option.THINKING]
        if lowest := capabilities.thinking_off_type:
            draft.fields[path] = {"type": lowest}
            draft.adjust(Option.THINKING, lowest, "the model cannot stop thinking")
        elif capabilities.thinking_off is False:
            draft.fields[self.paths[Option.REASONING]] = draft.lowest_effort()
        else:
            draft.fields[path] = {"type": "disabled"}
            if capabilities.thinking_off_max_effort:
                # A body's own effort could be too high to go with it.
                draft.fields[self.paths[Option.REASONING]] = None

    def _effort(self, draft: Draft) -> None:
        offered = draft.capabilities.efforts or ("low", "medium", "high", "xhigh", "max")
        draft.fields[self.paths[Option.REASONING]] = draft.effort(offered)

    def _budget(self, draft: Draft, asked: int) -> int | None:
        if budget := claude_budget(draft, asked):
            draft.fields[self.paths[Option.THINKING]] = {"type": "enabled", "budget_tokens": budget}
        return budget
