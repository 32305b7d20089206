"""Which reply each request gets, and how many tokens it is."""

from collections import deque
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from cacheworth.adapters import Part
from cacheworth.adapters.reading import Reading, blocks_of
from cacheworth.adapters.wire import Json
from cacheworth.analysis.replay.routes import Route
from cacheworth.model.scenario import Scenario
from cacheworth.testing.replies import Reply, Scripted

Responder = Scripted | Callable[[Json], Scripted]


class Output(NamedTuple):
    reply: Reply
    tokens: int
    reasoning_tokens: int
    stop: Literal["end", "tool", "length"]


class Script:
    def __init__(self, otherwise: Responder, scenario: Scenario) -> None:
        self.queue: deque[Reply] = deque()
        self._otherwise = otherwise if callable(otherwise) else Reply.of(otherwise)
        self._scenario = scenario

    def output(self, body: Json, route: Route, limit: Any) -> Output:
        """A limit caps the tokens that are billed; the content stays as it was scripted."""
        if limit == 0:
            return Output(Reply(), 0, 0, "length")
        reply = self._next(body)
        reading = Reading(route.model, route.adapter.layout.vendor, self._scenario.count_tokens)
        reasoning = reply.reasoning_tokens
        if reasoning is None:
            reasoning = _tokens(reading, [Part((), "text", reply.thinking)])
        tokens = (
            self._scenario.output_tokens if reply.output_tokens is None else reply.output_tokens
        )
        if tokens is None:
            calls = [Part((), "tool_call", [c.name, c.arguments]) for c in reply.tool_calls]
            tokens = reasoning + _tokens(reading, [Part((), "text", reply.text), *calls])
        if type(limit) is int and 0 < limit < tokens:
            return Output(reply, limit, min(reasoning, limit), "length")
        return Output(reply, tokens, min(reasoning, tokens), "tool" if reply.tool_calls else "end")

    def _next(self, body: Json) -> Reply:
        if self.queue:
            return self.queue.popleft()
        return Reply.of(self._otherwise(body)) if callable(self._otherwise) else self._otherwise


def _tokens(reading: Reading, parts: list[Part]) -> int:
    rows = b"".join(reading.made(part) for part in parts if part.content)
    return int(blocks_of(rows)["tokens"].sum())
