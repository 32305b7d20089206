"""A prompt in no provider's format. Tools and the output schema are in `Options`."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from cacheworth.model.options import JsonObject
from cacheworth.model.written import Written

Texts = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str) else value)
]
"""One text, or several that are sent as separate blocks."""


class ToolCall(Written):
    id: str
    name: str
    arguments: JsonObject = Field(default_factory=dict)


class Thought(Written):
    """A thinking block from an earlier reply."""

    text: str
    signature: str
    id: str | None = None
    """The item's id, on the Responses API."""


class Message(Written):
    role: Literal["user", "assistant", "tool"] = "user"
    content: Texts = ()
    thought: Thought | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    """The call that a tool message answers."""

    @model_validator(mode="before")
    @classmethod
    def _bare_text(cls, value: object) -> object:
        return {"content": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _fits_role(self) -> Self:
        if (self.role == "tool") != (self.tool_call_id is not None):
            raise ValueError("a tool message, and no other, has a tool_call_id")
        if self.role != "assistant" and (self.thought or self.tool_calls):
            raise ValueError("only an assistant message has a thought or tool calls")
        if self.role != "tool" and not (any(self.content) or self.tool_calls):
            raise ValueError("a message needs content or tool calls")
        return self


class Request(Written):
    system: Texts = ()
    messages: tuple[Message, ...] = Field(min_length=1)
    """A bare string is a user's message."""
    model: str | None = None
    """The name to send, where it is not the price table's."""

    @model_validator(mode="after")
    def _results_answer_calls(self) -> Self:
        called: set[str | None] = {None}
        for message in self.messages:
            if message.tool_call_id not in called:
                raise ValueError(f"no earlier tool call has the id {message.tool_call_id!r}")
            called.update(call.id for call in message.tool_calls)
        return self
