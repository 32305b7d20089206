"""The values of a swept parameter, as people write them."""

import math
import re
from collections.abc import Iterable
from datetime import timedelta
from enum import StrEnum
from typing import Any, Final

import numpy as np

from cacheworth.model.duration import format_duration, parse_duration
from cacheworth.model.errors import InputError
from cacheworth.model.workload import parse_rate

STEPS: Final = 9
MOST_VALUES: Final = 200
_HOUR: Final = 3600
_FACTORS: Final = {"k": 1e3, "m": 1e6}


class Unit(StrEnum):
    NUMBER = "number"
    COUNT = "count"
    SECONDS = "seconds"
    PER_HOUR = "per hour"

    def read(self, value: object) -> float:
        text = str(value.total_seconds() if isinstance(value, timedelta) else value).strip().lower()
        if self == Unit.SECONDS:
            return parse_duration(text)
        if self == Unit.PER_HOUR and re.search("/|per", text):
            return float(f"{parse_rate(text) * _HOUR:.12g}")
        factor = _FACTORS.get(text[-1:]) if self == Unit.COUNT else None
        try:
            number = float(text[:-1]) * factor if factor else float(text)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise InputError(f"{str(value)!r} is not a number")
        return self.nearest(number)

    def nearest(self, value: float) -> float:
        return float(round(value)) if self == Unit.COUNT else float(value)

    def written(self, value: float) -> str:
        """As a scenario file would have it."""
        if self == Unit.COUNT:
            return f"{value:.0f}"
        return f"{value:.12g}" + "/h" * (self == Unit.PER_HOUR)

    def shown(self, value: float) -> str:
        if self == Unit.SECONDS:
            return format_duration(round(value) if value >= 10 else value)
        if self == Unit.COUNT or abs(value) >= 1000:
            return f"{value:,.0f}" + "/h" * (self == Unit.PER_HOUR)
        return f"{value:.4g}" + "/h" * (self == Unit.PER_HOUR)

    def grid(self, values: str | Iterable[Any]) -> list[float]:
        """Rising values from a list, `a,b,c`, `LOW..HIGH` or `LOW..HIGH:STEPS`."""
        if isinstance(values, str) and re.search(r"\d,0\d\d", values):
            raise InputError(f"commas separate values, so write 50000 or 50k, not {values!r}")
        items = values.split(",") if isinstance(values, str) else values
        if not isinstance(items, Iterable):
            items = [items]
        grid = sorted({value for item in items for value in self._expanded(item)})
        if not 2 <= len(grid) <= MOST_VALUES:
            raise InputError(f"a sweep takes 2 to {MOST_VALUES} different values, not {len(grid)}")
        return grid

    def _expanded(self, item: object) -> list[float]:
        span = re.fullmatch(r"(.+?)\.\.(.+?)(?::\s*(\d{1,4}))?", str(item).strip())
        if span is None:
            return [self.read(item)] if str(item).strip() else []
        low, high = sorted([self.read(span[1]), self.read(span[2])])
        space = np.geomspace if 0 < low <= high / 8 else np.linspace
        inner = space(low, high, int(span[3] or STEPS))[1:-1]
        return [low, high, *(self.nearest(np.clip(float(f"{v:.3g}"), low, high)) for v in inner)]
