"""Which generation controls a model takes. None is unknown, which is not the same as false."""

from typing import Literal

from cacheworth.model.written import Written

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


class Capabilities(Written):
    temperature: bool | None = None
    max_temperature: float | None = None
    top_p: bool | None = None
    temperature_with_top_p: bool | None = None
    """Both may be set in one request."""
    sampling_with_effort: bool | None = None
    """Temperature and top-p may go with an effort other than none."""
    penalties: bool | None = None
    tools: bool | None = None
    response_format: bool | None = None
    max_output_tokens: int | None = None
    reasoning: bool | None = None
    efforts: tuple[Effort, ...] | None = None
    """The effort levels taken; empty where the model has no effort control."""
    default_effort: Effort | None = None
    thinking_by_default: bool | None = None
    thinking_off: bool | None = None
    """Thinking can be switched off."""
    thinking_off_type: str | None = None
    """The lowest thinking setting, where it is not the API's usual word for off."""
    thinking_off_max_effort: Effort | None = None
    """The highest effort at which thinking may be off."""
    adaptive_thinking: bool | None = None
    budget_thinking: bool | None = None
    min_budget: int | None = None
    max_budget: int | None = None
    earlier_thinking: Literal["kept", "stripped"] | None = None
    """What becomes of replayed thinking blocks once a person has spoken again."""
    refuses_edited_prefix: bool | None = None
    """Replaying a thinking block after an edit to anything before it is refused."""
    appended_system_keeps_cache: bool | None = None
    cache_in_tools: bool | None = None
    """A mark may sit in the tool definitions."""
    tool_overhead_tokens: int | None = None
    """Hidden system text that the provider adds to a request with tools."""
    token_ratio: float | None = None
    """Tokens for the same text, relative to the older Claude tokenizer."""
    source: str | None = None
    checked: str | None = None
