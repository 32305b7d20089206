"""What the offline model says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from cacheworth.model.errors import InputError


@dataclass(frozen=True)
class ToolUse:
    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Reply:
    text: str = ""
    tool_calls: Sequence[ToolUse] = ()
    thinking: str = ""
    output_tokens: int | None = None
    """Billed output, reasoning included, in place of an estimate from the content."""
    reasoning_tokens: int | None = None

    def __post_init__(self) -> None:
        if not all(isinstance(call, ToolUse) for call in self.tool_calls):
            raise InputError("a reply's tool_calls are ToolUse(name, arguments)")
        for name in ("output_tokens", "reasoning_tokens"):
            if (count := getattr(self, name)) is not None and (type(count) is not int or count < 0):
                raise InputError(f"a reply's {name} is {count!r}, not a count")

    @classmethod
    def of(cls, value: "Scripted") -> "Reply":
        if isinstance(value, str):
            return cls(value)
        if isinstance(value, ToolUse):
            return cls(tool_calls=(value,))
        if not isinstance(value, Reply):
            raise InputError(f"a reply is text, a ToolUse or a Reply, not a {type(value).__name__}")
        return value


Scripted = str | ToolUse | Reply


class Answer(NamedTuple):
    """One response, before it is put in a provider's format."""

    id: str
    model: str
    created: float
    reply: Reply
    stop: Literal["end", "tool", "length"]
    usage: dict[str, Any]
    """In the provider's own fields."""
    signature: str
    """Of the reply's thinking."""
