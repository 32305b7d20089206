"""What became of an option that was not sent as asked."""

import logging
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Final

from cacheworth.model.arrays import Bools, Ints


class Option(StrEnum):
    """The fields of `Options`."""

    TEMPERATURE = auto()
    TOP_P = auto()
    MAX_TOKENS = auto()
    PRESENCE_PENALTY = auto()
    FREQUENCY_PENALTY = auto()
    TOOLS = auto()
    TOOL_CHOICE = auto()
    RESPONSE_FORMAT = auto()
    REASONING = auto()
    THINKING = auto()
    PROMPT_CACHE = auto()


@dataclass(frozen=True)
class Dropped:
    """Not sent, because the provider or model cannot honour it."""

    option: Option
    reason: str

    def __str__(self) -> str:
        return f"Dropped({self.option}): {self.reason}"


@dataclass(frozen=True)
class Adjusted:
    """Sent with another value."""

    option: Option
    requested: str
    sent: str
    reason: str

    def __str__(self) -> str:
        return f"Adjusted({self.option}): {self.requested} -> {self.sent}, {self.reason}"


@dataclass(frozen=True)
class NotNeeded:
    """Not sent, because the provider does it anyway."""

    option: Option
    reason: str

    def __str__(self) -> str:
        return f"NotNeeded({self.option}): {self.reason}"


Adjustment = Dropped | Adjusted | NotNeeded

SEPARATOR: Final = "; "
"""Stands between the adjustments of a ledger cell, and never inside one."""

NOTHING_CACHED: Final = Dropped(
    Option.PROMPT_CACHE,
    "nothing was cached: the prefix may be below the model's minimum cacheable length",
)


def nothing_was_cached(read: Ints, written: Ints) -> Bools:
    """Where a round that asked for caching earns `NOTHING_CACHED`. An unknown count does not."""
    both_zero: Bools = (read == 0) & (written == 0)
    return both_zero


def format_adjustments(adjustments: Iterable[Adjustment]) -> str | None:
    """The ledger's cell."""
    return SEPARATOR.join(map(str, adjustments)) or None


class AdjustmentLog:
    """Warns once for each provider, model and option. Each client has its own."""

    CAPACITY: Final = 256

    def __init__(self) -> None:
        self._logger = logging.getLogger("cacheworth.adjustments")
        self._lock = threading.Lock()
        self._warned: set[tuple[str | None, str | None, Option]] = set()
        self._said_full = False

    def report(
        self, provider: str | None, model: str | None, adjustments: Iterable[Adjustment]
    ) -> None:
        for adjustment in adjustments:
            key = (provider, model, adjustment.option)
            with self._lock:
                if key in self._warned:
                    continue
                has_room = len(self._warned) < self.CAPACITY
                if has_room:
                    self._warned.add(key)
                elif not self._said_full:
                    self._said_full = True
                    self._logger.warning(
                        "%d adjustments were logged; further ones go to DEBUG", self.CAPACITY
                    )
            level = logging.WARNING if has_room else logging.DEBUG
            self._logger.log(level, "%s %r: %s", provider, model, adjustment)
