"""Conversations that follow one script, and the trace they make."""

from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import blake2b
from typing import Any, Final, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cacheworth.model.arrays import Floats, Ints
from cacheworth.model.prompts import BLOCK, PLAIN, Level, Prompts
from cacheworth.model.trace import Trace
from cacheworth.model.workload import Traffic
from cacheworth.workloads.script import Script

START: Final = datetime(2027, 1, 4, tzinfo=UTC)
"""A Monday, so that a week of traffic meets every time-of-day rate in its proportion."""
MICROS: Final = 1e6


def micros(seconds: ArrayLike) -> Floats:
    """Whole microseconds. They add up exactly, so a call released by another is never early."""
    return np.asarray(np.rint(np.asarray(seconds, np.float64) * MICROS))


def call_micros(traffic: Traffic, script: Script) -> Floats:
    """How long each round takes, from its start to its last token."""
    writing = micros(script.output / traffic.output_tokens_per_second)
    return micros(traffic.first_token_seconds) + writing


def digest(*names: object) -> int:
    return int.from_bytes(blake2b(repr(names).encode(), digest_size=8).digest(), signed=True)


class SharedBlock(NamedTuple):
    """A block ahead of the history. Conversations share it where their variants are equal."""

    digest: int
    tokens: int
    level: Level
    variant: Ints | int = 0


@dataclass(frozen=True)
class Conversations:
    label: str
    """Unique within a mix."""
    traffic: Traffic
    shared: list[SharedBlock]
    script: Script
    starts: Floats
    """Microseconds since the workload's start: a row a conversation, a column a round."""
    agent: str = "main"

    @property
    def block_count(self) -> int:
        return len(self.starts) * int(self._lengths().sum())

    @property
    def last_second(self) -> float:
        finishes = self.starts[:, -1] + call_micros(self.traffic, self.script)[-1]
        return self.traffic.start + float(finishes.max(initial=0)) / MICROS

    def trace(self) -> Trace:
        count = len(self.starts)
        starts = self.starts + micros(self.traffic.start)
        shared_tokens = sum(block.tokens for block in self.shared)
        conversation = np.arange(count).repeat(len(self.script))
        names = f"{self.label}/" + _numerals(count)
        turn = np.tile(np.arange(len(self.script)), count)
        columns = {
            "request_id": names.take(conversation) + ("/" + _numerals(len(self.script))).take(turn),
            "timestamp": _times(starts),
            "first_token_at": _times(starts + micros(self.traffic.first_token_seconds)),
            "finished_at": _times(starts + call_micros(self.traffic, self.script)),
            "conversation": pd.Categorical.from_codes(conversation, names),
            "agent": self._everywhere(self.agent),
            "app": self._everywhere(self.traffic.app),
            "model": self._everywhere(self.traffic.model),
            "input_tokens": (shared_tokens + self.script.history_tokens)[turn],
            "output_tokens": self.script.output[turn],
            "compacted": self.script.compacted[turn],
        }
        return Trace.from_columns(columns | self._prefix_chars(), prompts=self._prompts())

    def _everywhere(self, label: str | None) -> pd.Categorical:
        return pd.Categorical([label]).take(np.zeros(self.starts.size, np.int64))

    def _prefix_chars(self) -> dict[str, Any]:
        """The length as it was given, where it covers all that lies ahead of the conversation."""
        ahead = sum(block.tokens for block in self.shared if block.level != Level.CONVERSATION)
        if self.traffic.prefix_chars is None or ahead != self.traffic.prefix_size:
            return {}
        chars = np.full(self.starts.size, self.traffic.prefix_chars)
        return {"prefix_chars": pd.array(chars, "Int64")}

    def _history(self) -> tuple[Ints, Ints]:
        """Each round's run of blocks, counted among the script's blocks that are not empty."""
        ends = np.cumsum(self.script.added > 0, dtype=np.int64)
        return np.concatenate([[0], ends])[self.script.history_from], ends

    def _lengths(self) -> Ints:
        firsts, ends = self._history()
        return len(self.shared) + ends - firsts

    def _distinct_blocks(self) -> Any:
        """A row for each conversation: its shared blocks, then each block of its history."""
        own_tokens = self.script.added[self.script.added > 0]
        blocks = np.zeros((len(self.starts), len(self.shared) + len(own_tokens)), BLOCK)
        for column, block in zip(blocks.T, self.shared, strict=False):
            column["digest"] = block.digest ^ block.variant
            column["tokens"], column["level"] = block.tokens, block.level
        own = blocks[:, len(self.shared) :]
        own["digest"] = digest(self.label, "history") ^ np.arange(own.size).reshape(own.shape)
        own["tokens"], own["level"] = own_tokens, Level.CONVERSATION
        scattered = pd.util.hash_array(blocks["digest"].ravel())
        blocks["digest"] = scattered.view(np.int64).reshape(blocks.shape)
        blocks["flags"] = PLAIN
        return blocks

    def _prompts(self) -> Prompts:
        lengths = self._lengths()
        place = np.arange(lengths.sum()) - (np.cumsum(lengths) - lengths).repeat(lengths)
        place += self._history()[0].repeat(lengths) * (place >= len(self.shared))
        blocks = self._distinct_blocks().take(place, axis=1).ravel()
        return Prompts.from_lengths(np.tile(lengths, len(self.starts)), blocks)


def _numerals(count: int) -> "pd.Index[str]":
    """1 to `count` as text, converted by Arrow and not one by one."""
    return pd.Index(np.arange(1, count + 1), dtype="int64[pyarrow]").astype("str")


def _times(offsets: Floats) -> Any:
    since_1970 = offsets.ravel().astype(np.int64) + int(START.timestamp() * MICROS)
    return pd.DatetimeIndex(since_1970.view("datetime64[us]"), tz="UTC").array
