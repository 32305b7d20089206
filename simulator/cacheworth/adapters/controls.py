"""Maps options to an API's fields. Every hook's default reports `Dropped`."""

from collections.abc import Mapping
from typing import Any, ClassVar, Final

from cacheworth.adapters.marks import check_order
from cacheworth.adapters.plan import Draft, Plan
from cacheworth.adapters.wire import Json
from cacheworth.catalog import Model
from cacheworth.catalog.capabilities import Capabilities
from cacheworth.catalog.rules import MarkRules
from cacheworth.model.adjustments import Option
from cacheworth.model.duration import format_duration
from cacheworth.model.options import Options, PromptCache, Tool, Ttl
from cacheworth.model.prompts import Level

NOT_MAPPED: Final = "the API has no such setting"
NOT_TAKEN: Final = "the model does not take it"

_CAPABILITY_OF: Final = {
    Option.TEMPERATURE: "temperature",
    Option.TOP_P: "top_p",
    Option.MAX_TOKENS: None,
    Option.PRESENCE_PENALTY: "penalties",
    Option.FREQUENCY_PENALTY: "penalties",
    Option.TOOLS: "tools",
    Option.TOOL_CHOICE: "tools",
    Option.RESPONSE_FORMAT: "response_format",
}


class Controls:
    paths: ClassVar[Mapping[Option, str]] = {}
    """The field of each option that needs no more than a field."""
    max_temperature: ClassVar[float] = 2.0
    assumed_marks: ClassVar[MarkRules | None] = None
    """The rules of a model whose caching the price table does not give."""
    takes_marks: ClassVar[bool] = False
    caches_unasked: ClassVar[bool] = False

    def plan(self, options: Options, model: Model | None) -> Plan:
        draft = Draft(options, model, model.capabilities if model else Capabilities())
        self._plan_thinking(draft)
        changes_thinking = bool(draft.fields)
        for option in _CAPABILITY_OF:
            if getattr(options, option) is not None:
                self._plan_field(draft, option)
        if options.prompt_cache is not None:
            self._plan_cache(draft, options.prompt_cache)
        adjustments = tuple(draft.adjustments)
        return Plan(options, model, draft.fields, draft.marks, adjustments, changes_thinking)

    def thinking(self, draft: Draft) -> None:
        """Map `thinking` and `reasoning`, of which at least one is set."""
        draft.drop(Option.REASONING, NOT_MAPPED)
        draft.drop(Option.THINKING, NOT_MAPPED)

    def conflict(self, draft: Draft, option: Option) -> str | None:
        """Why an option cannot go with the thinking that was planned, if it cannot."""
        return None

    def tools(self, tools: tuple[Tool, ...]) -> list[Json]:
        return [tool.model_dump() for tool in tools]

    def tool_choice(self, choice: str) -> Any:
        """The field's value, or None if the API has none for this choice."""
        return choice

    def response_format(self, draft: Draft, schema: Json | None) -> Any:
        """The field's value for a schema or for any JSON, or None if the API has none."""
        return None

    def offered(self, rules: MarkRules) -> MarkRules:
        """The model's rules as far as this API reaches them."""
        return rules

    def mark_fields(self, draft: Draft, rules: MarkRules) -> None:
        """Set the request-wide fields that go with the planned marks."""

    def _plan_thinking(self, draft: Draft) -> None:
        if draft.options.thinking is None and draft.options.reasoning is None:
            return
        if draft.capabilities.reasoning is not False or not self.paths:
            self.thinking(draft)
            return
        draft.drop(Option.REASONING, "the model does not reason")
        if draft.options.thinking == "off":
            draft.not_needed(Option.THINKING, "the model does not think")
        else:
            draft.drop(Option.THINKING, "the model does not think")

    def _plan_field(self, draft: Draft, option: Option) -> None:
        capability = _CAPABILITY_OF[option]
        if option not in self.paths:
            draft.drop(option, NOT_MAPPED)
        elif capability and getattr(draft.capabilities, capability) is False:
            draft.drop(option, NOT_TAKEN)
        elif reason := self.conflict(draft, option) or self._sampling_conflict(draft, option):
            draft.drop(option, reason)
        elif (value := self._wire_value(draft, option)) is None:
            draft.drop(option, "the API has no such value")
        else:
            draft.fields[self.paths[option]] = None if value == [] else value

    def _sampling_conflict(self, draft: Draft, option: Option) -> str | None:
        capabilities, fields = draft.capabilities, draft.fields
        if (
            option in (Option.TEMPERATURE, Option.TOP_P)
            and capabilities.sampling_with_effort is False
        ):
            effort = fields.get(self.paths.get(Option.REASONING, ""))
            reasons = effort != "none" if effort else capabilities.thinking_by_default
            if reasons and getattr(draft.options, option) != 1:
                return "the model takes it only with thinking off"
        is_second = option is Option.TOP_P and self.paths.get(Option.TEMPERATURE) in fields
        if is_second and capabilities.temperature_with_top_p is False:
            return "the model does not take it beside temperature"
        return None

    def _wire_value(self, draft: Draft, option: Option) -> Any:
        value = getattr(draft.options, option)
        match option:
            case Option.TOOLS:
                return self.tools(value) if value else []
            case Option.TOOL_CHOICE:
                return self.tool_choice(value)
            case Option.RESPONSE_FORMAT:
                return self.response_format(draft, None if value == "json" else value)
            case Option.TEMPERATURE:
                value = min(value, draft.capabilities.max_temperature or self.max_temperature)
            case Option.MAX_TOKENS:
                value = min(value, draft.capabilities.max_output_tokens or value)
        draft.adjust(option, value, "the most that the model takes")
        return value

    def _plan_cache(self, draft: Draft, cache: PromptCache) -> None:
        stated = draft.model.cache if draft.model else None
        by_interval = stated is not None and stated.interval is not None
        rules = (stated and stated.marks) or (None if by_interval else self.assumed_marks)
        unasked = self.caches_unasked or (by_interval and bool(self.paths))
        if rules and self.takes_marks:
            rules = self.offered(rules)
            _plan_marks(draft, cache, rules)
            self.mark_fields(draft, rules)
            if by_interval and not cache.ttls:
                draft.drop(Option.PROMPT_CACHE, "automatic caching cannot be switched off")
        elif unasked and cache.ttls:
            draft.not_needed(Option.PROMPT_CACHE, "the provider caches automatically")
        elif unasked:
            draft.drop(Option.PROMPT_CACHE, "automatic caching cannot be switched off")
        else:
            draft.drop(Option.PROMPT_CACHE, NOT_MAPPED)


def _plan_marks(draft: Draft, cache: PromptCache, rules: MarkRules) -> None:
    fitted = {ttl: _fitted_ttl(draft, ttl, rules) for ttl in dict.fromkeys(cache.ttls.values())}
    marks = {level: fitted[ttl] for level, ttl in cache.ttls.items()}
    if Level.TOOLS in marks and (rules.automatic or draft.capabilities.cache_in_tools is False):
        if marks.pop(Level.TOOLS) <= max(marks.values(), default=0):
            draft.not_needed(
                Option.PROMPT_CACHE, "tools take no mark, and a later mark covers them"
            )
        else:
            draft.drop(Option.PROMPT_CACHE, "the model takes no mark on tools")
    draft.marks = dict(list(marks.items())[-rules.max_marks :])
    requested, sent = (
        "+".join(level.name.lower() for level in each) for each in (marks, draft.marks)
    )
    draft.adjust(Option.PROMPT_CACHE, sent, "the model uses no more marks", requested)
    check_order(list(draft.marks.values()), rules)


def _fitted_ttl(draft: Draft, ttl: Ttl, rules: MarkRules) -> int:
    """The shortest TTL on offer that is as long as the one asked for, or else the longest."""
    if ttl == "short":
        return int(rules.short_ttl)
    longest = rules.long_ttl or rules.short_ttl
    if ttl == "long":
        sent, requested = longest, format_duration(longest) if rules.long_ttl else "long"
    else:
        sent, requested = (
            rules.short_ttl if ttl <= rules.short_ttl else longest,
            format_duration(ttl),
        )
    draft.adjust(Option.PROMPT_CACHE, format_duration(sent), "no such TTL is offered", requested)
    return int(sent)
