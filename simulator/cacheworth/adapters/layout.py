"""How an API lays a prompt out: its blocks, in the order that the provider caches them."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Final, TypedDict

import msgspec
import numpy as np

from cacheworth.adapters.parts import Trait
from cacheworth.adapters.reading import Reading, Rows
from cacheworth.adapters.wire import Json
from cacheworth.model.errors import RefusedError
from cacheworth.model.prompts import Level

_CLAUDE_TOOL_PREAMBLE_TOKENS: Final = 190
_CLAUDE_FORCED_TOOL_TOKENS: Final = 100


class Layout(ABC):
    vendor: ClassVar[str]
    """Whose models are assumed where the model is unknown."""
    fields: ClassVar[dict[str, Any]]
    """The body's fields that are read. Those typed `Raw` stay bytes until they prove to be new."""

    def head(self, body: bytes) -> Json:
        return self._decoder.decode(body)

    @abstractmethod
    def rows(self, head: Json, reading: Reading, strict: bool) -> Rows:
        """The request's rows. With `strict`, what the provider refuses raises `RefusedError`."""

    @cached_property
    def _decoder(self) -> msgspec.json.Decoder[Json]:
        return msgspec.json.Decoder(TypedDict("Head", self.fields, total=False))  # type: ignore[operator]


def tool_prompts(reading: Reading, has_tools: object, is_forced: bool) -> tuple[bytes, bytes]:
    """The hidden instructions for tools that come before the system prompt, and those after it.

    Claude has most of them after it, where a mark on the system prompt leaves them uncached.
    """
    tokens = reading.tool_prompt_tokens if has_tools else 0
    if reading.vendor != "anthropic" or not tokens:
        return reading.hidden(Level.SYSTEM, tokens), b""
    before = min(tokens, _CLAUDE_TOOL_PREAMBLE_TOKENS)
    after = tokens - before + is_forced * _CLAUDE_FORCED_TOOL_TOKENS
    return reading.hidden(Level.SYSTEM, before), reading.hidden(Level.CONVERSATION, after)


def traits_in(rows: Rows) -> int:
    return int(np.bitwise_or.reduce(rows["traits"]))


def last_with(rows: Rows, trait: int) -> int:
    """The index of the last row with a trait, or 0."""
    (found,) = (rows["traits"] & trait).nonzero()
    return int(found[-1]) if len(found) else 0


def without_earlier_thinking(rows: Rows) -> Rows:
    """Thinking is dropped once a person has spoken again."""
    kept = rows["traits"] & Trait.THINKING == 0
    kept[last_with(rows, Trait.PERSON) :] = True
    return rows.compress(kept)


def unless(value: Any, *defaults: Any) -> Any:
    """Stating a default is no change."""
    return None if value in defaults else value


def require(condition: object, refusal: str) -> None:
    if not condition:
        raise RefusedError(refusal)
