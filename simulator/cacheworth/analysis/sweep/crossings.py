"""Finds where, between two values, the cheapest policy changes."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Final

from cacheworth.analysis.sweep.units import Unit

HALVINGS: Final = 9
TIE: Final = 1e-12

Costs = Mapping[str, float]
CostsAt = Callable[[float, list[str]], Costs]


def cheapest(costs: Costs) -> str:
    """Among equals the first."""
    least = min(costs.values())
    return next(policy for policy, cost in costs.items() if cost <= least * (1 + TIE))


def crossings(
    costs_at: CostsAt, unit: Unit, low: tuple[float, Costs], high: tuple[float, Costs]
) -> Iterator[tuple[float, str, str]]:
    """Each value at which the lead changes, with the policy that is cheapest below and above."""
    below, above = cheapest(low[1]), cheapest(high[1])
    if below == above:
        return
    value = _meeting(costs_at, unit, [p for p in low[1] if p in (below, above)], low, high)
    if len(low[1]) > 2 and low[0] < value < high[0]:
        middle = value, costs_at(value, list(low[1]))
        if middle[1][cheapest(middle[1])] * (1 + TIE) < min(middle[1][below], middle[1][above]):
            yield from crossings(costs_at, unit, low, middle)
            yield from crossings(costs_at, unit, middle, high)
            return
    yield value, below, above


def _meeting(
    costs_at: CostsAt,
    unit: Unit,
    pair: list[str],
    low: tuple[float, Costs],
    high: tuple[float, Costs],
) -> float:
    """Halves the interval, then draws a line. A count is the first with the new leader."""
    below, halvings = cheapest(low[1]), 0
    while high[0] - low[0] > 1 if unit == Unit.COUNT else halvings < HALVINGS:
        middle = math.sqrt(low[0] * high[0]) if 0 < low[0] < high[0] / 4 else (low[0] + high[0]) / 2
        sample = unit.nearest(middle), costs_at(unit.nearest(middle), pair)
        low, high = (sample, high) if cheapest(sample[1]) == below else (low, sample)
        halvings += 1
    before, after = (costs[pair[0]] - costs[pair[1]] for _, costs in (low, high))
    if unit == Unit.COUNT or not before * after or not math.isfinite(before - after):
        return high[0]
    return low[0] + (high[0] - low[0]) * min(max(before / (before - after), 0), 1)
