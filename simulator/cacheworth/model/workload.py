"""Traffic that does not exist yet, as a scenario file's `[[workloads]]` tables describe it."""

import math
import re
import unicodedata
from typing import Annotated, Any, Final, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from cacheworth.model.duration import is_duration, parse_duration
from cacheworth.model.errors import InputError
from cacheworth.model.written import Seconds, Written

MAX_TOKENS: Final = 100_000_000
"""The largest size that a workload may give any one part of a request."""

_NUMBER = r"[1-9]\d{0,2}(?:,\d{3})+|(?:\d*\.)?\d+(?:e[+-]?\d+)?"
_RATE = rf"({_NUMBER})\s*(?:req(?:uest)?s?)?\s*(?:/|per)\s*(.+)"


def parse_rate(value: object) -> float:
    """Arrivals per second in `30/h`, `2 per minute` or `1/5m`. A bare number names no period."""
    if match := re.fullmatch(_RATE, str(value).strip().lower()):
        period = match[2] if is_duration(match[2]) else f"1{match[2]}"
        seconds = parse_duration(period) if is_duration(period) else 0
        if seconds and 0 < (rate := float(match[1].replace(",", "")) / seconds) < math.inf:
            return rate
    raise InputError(f"{str(value)!r} is not a positive rate; write it like 30/h, 2/min or 0.5/s")


def format_rate(per_second: float) -> str:
    """The shortest spelling that `parse_rate` reads back exactly."""
    units = ("s", "min", "h", "d")
    rounded = [f"{per_second * parse_duration(f'1{unit}'):g}/{unit}" for unit in units]
    exact = [text for text in rounded if parse_rate(text) == per_second]
    return min([*exact, f"{per_second!r}/s"], key=lambda text: text.index("/"))


Rate = Annotated[float, BeforeValidator(parse_rate), PlainSerializer(format_rate)]
"""Held as arrivals per second."""
Tokens = Annotated[int, Field(ge=0, le=MAX_TOKENS)]
Count = Annotated[int, Field(ge=1, le=10**9)]


class Traffic(Written):
    """What every workload says about its requests."""

    kind: str
    name: Annotated[str, Field(min_length=1)] | None = None
    model: str | None = None
    start: Seconds = 0
    """How long after the trace's start this workload begins."""
    prefix_tokens: Tokens = 10_000
    """What every request begins with: tools and instructions."""
    tools_tokens: Tokens = 0
    """The part of the prefix that is tool definitions."""
    prefix_id: str | None = None
    """Workloads with the same id and prefix sizes share their prefix."""
    suffix_tokens: Tokens = 200
    """The new message of each request."""
    prefix_chars: Tokens | None = None
    suffix_chars: Tokens | None = None
    chars_per_token: Annotated[float, Field(ge=0.1)] = 4
    output_tokens: Tokens = 300
    first_token_seconds: Seconds = 2
    output_tokens_per_second: Annotated[float, Field(gt=0)] = 50

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        for part in ("prefix", "suffix"):
            tokens_changed = getattr(self, f"{part}_tokens") != self._default(f"{part}_tokens")
            if tokens_changed and getattr(self, f"{part}_chars") is not None:
                raise InputError(f"give {part}_tokens or {part}_chars, not both")
        if self.tools_tokens > self.prefix_size:
            raise InputError("tools_tokens is a part of the prefix and cannot exceed it")
        if not self.prefix_size + self.suffix_size:
            raise InputError("the prompt is empty; give a prefix or a suffix")
        return self

    @model_serializer(mode="wrap")
    def _keep_kind(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        # A dump that omits defaults must still say which workload it is.
        return {"kind": self.kind, **dump(self)}

    @classmethod
    def _default(cls, key: str) -> Any:
        return cls.model_fields[key].default

    @property
    def app(self) -> str:
        """It keys the draws, so an accent counts the same however the file stores it."""
        return unicodedata.normalize("NFC", self.name or self.kind)

    @property
    def prefix_size(self) -> int:
        """The prefix in tokens, whichever way it was given."""
        return self._size(self.prefix_tokens, self.prefix_chars)

    @property
    def suffix_size(self) -> int:
        return self._size(self.suffix_tokens, self.suffix_chars)

    def _size(self, tokens: int, chars: int | None) -> int:
        return tokens if chars is None else int(chars / self.chars_per_token)


class Arriving(Traffic):
    """Requests, or whole conversations, that arrive independently of one another."""

    rate: Rate = 60 / 3600
    arrivals: Literal["poisson", "regular"] = "poisson"
    duration: Annotated[Seconds, Field(gt=0)] | None = None
    count: Count | None = None

    @model_validator(mode="after")
    def _check_length(self) -> Self:
        if self.duration is not None and self.count is not None:
            raise InputError("give duration or count, not both")
        return self


class Steady(Arriving):
    """Single requests behind one prefix."""

    kind: Literal["steady"] = "steady"


class Rag(Arriving):
    """Single requests, each about one document of a collection."""

    kind: Literal["rag"] = "rag"
    prefix_tokens: Tokens = 1_000
    documents: Annotated[int, Field(ge=1, le=10_000_000)] = 100
    document_tokens: Tokens = 8_000
    skew: Annotated[float, Field(ge=0)] = 1
    """The document of rank r is asked for in proportion to 1 / r^skew."""
    document_level: Literal["system", "conversation"] = "system"


class Conversing(Arriving):
    """Conversations with a person, whose history grows with every round."""

    turns: Count = 6
    """The person's messages in each conversation."""
    think_time: Seconds = 90
    wait_spread: Annotated[float, Field(ge=0, le=100)] = 1.5
    """Waits are log-normal, with a standard deviation of this many means."""
    compact_at_tokens: Tokens | None = None
    summary_tokens: Annotated[Tokens, Field(ge=1)] = 2_000

    @model_validator(mode="after")
    def _check_compaction(self) -> Self:
        limit = self.compact_at_tokens
        if limit is not None and limit <= self.prefix_size + self.summary_tokens:
            raise InputError("compact_at_tokens must exceed the prefix plus summary_tokens")
        return self


class Chat(Conversing):
    """One reply to each message."""

    kind: Literal["chat"] = "chat"
    rate: Rate = 10 / 3600
    prefix_tokens: Tokens = 2_000


class Agent(Conversing):
    """A tool loop after each message, with subagents started by the loop's first call."""

    kind: Literal["agent"] = "agent"
    rate: Rate = 1 / 3600
    prefix_tokens: Tokens = 15_000
    think_time: Seconds = 240
    compact_at_tokens: Tokens | None = 160_000
    steps: Count = 8
    """Model calls for each of the person's messages."""
    tool_time: Seconds = 5
    tool_result_tokens: Tokens = 1_000
    subagents: Annotated[int, Field(ge=0, le=10**9)] = 1
    """Started together, in every turn."""
    subagent_steps: Count = 6
    subagent_prefix_tokens: Annotated[Tokens, Field(ge=1)] = 8_000
    subagent_model: str | None = None


class Bursting(Traffic):
    """Groups of parallel branches behind one prefix."""

    width: Count = 16
    turns: Count = 1
    """Calls in each branch, one straight after another."""
    bursts: Count = 1
    every: Seconds = 3600
    fresh_prefix: bool = False
    """Each burst has a prefix of its own."""
    release: Literal["cold", "warmed", "completed", "staggered"] = "cold"
    stagger: Seconds = 1
    concurrency: Count | None = None


class Fanout(Bursting):
    """One task split into branches."""

    kind: Literal["fanout"] = "fanout"


class Batch(Bursting):
    """A scheduled job that works through a queue."""

    kind: Literal["batch"] = "batch"
    width: Count = 200
    bursts: Count = 24
    concurrency: Count | None = 8


Workload = Annotated[Steady | Fanout | Agent | Chat | Rag | Batch, Field(discriminator="kind")]
