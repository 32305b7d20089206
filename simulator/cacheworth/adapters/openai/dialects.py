"""The dialects of Chat that control thinking in their own way."""

from collections.abc import Mapping
from typing import Any, ClassVar

from cacheworth.adapters.anthropic.controls import claude_budget
from cacheworth.adapters.controls import NOT_TAKEN
from cacheworth.adapters.openai.controls import CompatibleControls
from cacheworth.adapters.plan import Draft
from cacheworth.adapters.wire import Json
from cacheworth.model.adjustments import Option


class SwitchControls(CompatibleControls):
    """DeepSeek and Z.ai: `thinking.type` is a switch, and newer models also take an effort."""

    caches_unasked: ClassVar[bool] = True

    def thinking(self, draft: Draft) -> None:
        thinking, capabilities = draft.options.thinking, draft.capabilities
        if thinking == "off":
            if capabilities.thinking_off is False:
                draft.fields["reasoning_effort"] = draft.lowest_effort()
            else:
                draft.fields |= {"thinking.type": "disabled", "reasoning_effort": None}
            draft.overrule_reasoning()
            return
        if thinking == "adaptive":
            draft.fields["thinking.type"] = "enabled"
            draft.adjust(Option.THINKING, "enabled", "thinking is either on or off")
        else:
            draft.drop(Option.THINKING, "the API takes no budget")
        if draft.options.reasoning and capabilities.efforts == ():
            draft.fields["thinking.type"] = "enabled"
            draft.adjust(Option.REASONING, "thinking enabled", "the model takes no effort")
        else:
            self.send_effort(draft)

    def response_format(self, draft: Draft, schema: Json | None) -> Any:
        if schema is not None:
            draft.adjust(Option.RESPONSE_FORMAT, "json", "the API takes no schema", "schema")
        return {"type": "json_object"}


class OpenRouterControls(CompatibleControls):
    """OpenRouter itself turns an effort into whatever the upstream model takes."""

    paths: ClassVar[Mapping[Option, str]] = {
        **CompatibleControls.paths,
        Option.REASONING: "reasoning.effort",
    }

    def thinking(self, draft: Draft) -> None:
        thinking = draft.options.thinking
        if thinking is not None and (self._claude_thinking(draft) or thinking == "off"):
            draft.overrule_reasoning()
        elif draft.options.reasoning:
            draft.fields["reasoning"] = {"effort": draft.effort(draft.capabilities.efforts)}

    def _claude_thinking(self, draft: Draft) -> bool:
        """Send `thinking`, or report why not."""
        thinking, capabilities = draft.options.thinking, draft.capabilities
        if draft.vendor != "anthropic":
            draft.drop(Option.THINKING, "only Claude's thinking is mapped on OpenRouter")
        elif thinking == "off" and capabilities.thinking_off is False:
            draft.fields["reasoning"] = {"effort": draft.lowest_effort()}
        elif thinking == "off":
            draft.fields["reasoning"] = (
                {"enabled": False} if capabilities.thinking_by_default else None
            )
        elif not isinstance(thinking, int) or capabilities.budget_thinking is False:
            draft.drop(Option.THINKING, NOT_TAKEN)
        elif budget := claude_budget(draft, thinking):
            draft.fields["reasoning"] = {"max_tokens": budget}
        return "reasoning" in draft.fields
