"""Options as Gemini's fields. A model takes a thinking level or a budget, never both."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Final

from cacheworth.adapters.controls import Controls
from cacheworth.adapters.plan import BUDGET_OF_EFFORT, Draft
from cacheworth.adapters.wire import Json
from cacheworth.model.adjustments import Option
from cacheworth.model.options import Tool

_LEVEL: Final = "generationConfig.thinkingConfig.thinkingLevel"
_BUDGET: Final = "generationConfig.thinkingConfig.thinkingBudget"
_DYNAMIC: Final = -1


class GeminiControls(Controls):
    paths: ClassVar[Mapping[Option, str]] = {
        Option.TEMPERATURE: "generationConfig.temperature",
        Option.TOP_P: "generationConfig.topP",
        Option.MAX_TOKENS: "generationConfig.maxOutputTokens",
        Option.PRESENCE_PENALTY: "generationConfig.presencePenalty",
        Option.FREQUENCY_PENALTY: "generationConfig.frequencyPenalty",
        Option.TOOLS: "tools",
        Option.TOOL_CHOICE: "toolConfig.functionCallingConfig",
        Option.RESPONSE_FORMAT: "generationConfig.responseMimeType",
    }
    caches_unasked: ClassVar[bool] = True

    def thinking(self, draft: Draft) -> None:
        thinking, efforts = draft.options.thinking, draft.capabilities.efforts
        by_level = bool(efforts) or draft.capabilities.budget_thinking is False
        if thinking is None and efforts == ():
            draft.drop(Option.REASONING, "the model takes a thinking budget and no level")
        elif thinking is None or (by_level and thinking == "adaptive"):
            if thinking:
                draft.not_needed(Option.THINKING, "the model already chooses how much to think")
            if draft.options.reasoning:
                _send_level(draft, draft.effort(efforts or ("minimal", "low", "medium", "high")))
        else:
            if not by_level:
                draft.fields |= {_LEVEL: None, _BUDGET: _budget(draft)}
            elif isinstance(thinking, int):
                _send_level(draft, _level_of_budget(draft, thinking))
            else:
                _send_level(draft, draft.lowest_effort())
            draft.overrule_reasoning()

    def tools(self, tools: tuple[Tool, ...]) -> list[Json]:
        declarations = [
            {
                "name": tool.name,
                "description": tool.description,
                "parametersJsonSchema": tool.parameters,
            }
            for tool in tools
        ]
        return [{"functionDeclarations": declarations}]

    def tool_choice(self, choice: str) -> Any:
        return {"mode": "ANY" if choice == "required" else choice.upper()}

    def response_format(self, draft: Draft, schema: Json | None) -> Any:
        if schema is not None:
            reason = "there it is part of the cacheable prefix"
            draft.adjust(Option.RESPONSE_FORMAT, "systemInstruction", reason, "responseJsonSchema")
        return "application/json"


def _send_level(draft: Draft, level: str) -> None:
    draft.fields |= {_BUDGET: None, _LEVEL: level.upper()}


def _level_of_budget(draft: Draft, budget: int) -> str:
    offered = [level for level in draft.capabilities.efforts or ("low", "high") if level != "none"]
    level = min(offered, key=lambda level: abs(math.log(BUDGET_OF_EFFORT[level] / budget)))
    draft.adjust(Option.THINKING, f"level {level}", "the model thinks by level")
    return level


def _budget(draft: Draft) -> int:
    thinking, capabilities = draft.options.thinking, draft.capabilities
    least = capabilities.min_budget or 1
    if isinstance(thinking, int):
        return draft.fitted_budget(thinking, least, capabilities.max_budget)
    if thinking == "off" and capabilities.thinking_off is False:
        draft.adjust(Option.THINKING, least, "the model cannot stop thinking")
        return least
    return 0 if thinking == "off" else _DYNAMIC
