"""Figures as a table shows them. Unknown is always the word."""

import math
from collections.abc import Iterable
from decimal import Decimal
from typing import Final

from cacheworth.model.wording import amount

UNKNOWN: Final = "unknown"
_NEGLIGIBLE: Final = 0.001

Number = Decimal | float | None


class Money:
    """Writes amounts to the same number of places: cents, or more if all of `scale` is small."""

    def __init__(self, currency: str, scale: Iterable[Number]) -> None:
        self._currency = currency
        largest = max((abs(float(value)) for value in scale if value), default=1.0)
        self._places = min(max(2, 2 - math.floor(math.log10(largest))), 8)
        self._places += self._places > 2

    def __call__(self, value: Number) -> str:
        if value is None or (value and not round(float(value), self._places)):
            return amount(value, self._currency)
        sign, digits = "-" if value < 0 else "", f"{abs(value):,.{self._places}f}"
        return f"{sign}${digits}" if self._currency == "USD" else f"{sign}{digits} {self._currency}"

    def between(self, low: Number, high: Number) -> str:
        """A range; nothing if its ends are unknown or as good as equal."""
        if low is None or high is None:
            return ""
        if float(high) - float(low) < _NEGLIGIBLE * abs(float(high)):
            return ""
        ends = [self(round(float(end), self._places)) for end in (low, high)]
        return " to ".join(ends) if ends[0] != ends[1] else ""


def count(value: Number) -> str:
    return UNKNOWN if value is None else f"{round(value):,}"


def counted(number: int, noun: str) -> str:
    """`1 round`, `2,000 rounds`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def period(seconds: float) -> str:
    """A length of time in its largest unit that gives at least two."""
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{round(seconds / size, 1):,g} {unit}"
    return f"{round(seconds, 1):g} seconds"
