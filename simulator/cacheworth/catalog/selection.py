"""Which entry of a price list applies to each round."""

from collections.abc import Iterable, Mapping
from typing import Final

import numpy as np

from cacheworth.catalog.price import DAY, LABELS, Price
from cacheworth.model.arrays import Floats, Ints

NO_PRICE: Final = -1
TIED: Final = -2

_CONDITIONS = (*LABELS, "input_tokens_above", "hours_utc", "weekdays")
_WEEK = 7 * DAY
_FIRST_MONDAY = 4 * DAY  # 1970-01-05


def select_entries(
    prices: tuple[Price, ...], labels: Mapping[str, str | None], tokens: Ints, seconds: Floats
) -> Ints:
    """The index of each round's entry, `NO_PRICE` or `TIED`.

    The conditions cut prompt size, date and time of week into a few cells. Rounds in one cell
    share an entry, so it is chosen once for each cell that holds any.
    """
    entries = {
        index: price
        for index, price in enumerate(prices)
        if all(getattr(price, label) in (None, labels[label]) for label in LABELS)
    }
    if not len(tokens):
        return np.empty(0, np.int64)
    sizes = [p.input_tokens_above + 1 for p in entries.values() if p.input_tokens_above is not None]
    dates = [(p.starts, p.ends) for p in entries.values()]
    dates += [span for price in entries.values() for span in price.excepted_spans()]
    times = [edge for price in entries.values() for span in price.week_spans() for edge in span]
    time_of_week = (seconds.astype(np.int64) - _FIRST_MONDAY) % _WEEK if times else tokens[:1]

    cells = np.zeros(len(tokens), np.int64)
    corners = [
        _cut(cells, tokens, [0, *sizes]),
        _cut(cells, seconds, [edge for span in dates for edge in span]),
        _cut(cells, time_of_week, times),
    ]
    choices = np.bincount(cells)
    for cell in np.flatnonzero(choices):
        place = np.unravel_index(cell, [len(axis) for axis in corners])
        size, moment, time = (axis[step] for axis, step in zip(corners, place, strict=True))
        current = {i: price for i, price in entries.items() if _in_force(price, moment, time)}
        choices[cell] = _choose(current, labels, size)
    return choices[cells]


def _cut(cells: Ints, values: Ints | Floats, edges: Iterable[float]) -> list[float]:
    """Split `cells` in place along one more axis; return the lowest value of each step."""
    low, high = values.min(), values.max()
    inside = sorted({edge for edge in edges if low < edge <= high})
    if inside:
        cells *= len(inside) + 1
        cells += np.searchsorted(np.array(inside, values.dtype), values, side="right")
    return [float(low), *inside]


def _in_force(price: Price, moment: float, time_of_week: float) -> bool:
    if not price.starts <= moment < price.ends:
        return False
    if any(start <= moment < end for start, end in price.excepted_spans()):
        return False
    spans = price.week_spans()
    return not spans or any(start <= time_of_week < end for start, end in spans)


def _choose(entries: Mapping[int, Price], labels: Mapping[str, str | None], size: float) -> int:
    if size < 0 and any(price.input_tokens_above is not None for price in entries.values()):
        return NO_PRICE
    holding = {
        index: price
        for index, price in entries.items()
        if price.input_tokens_above is None or size > price.input_tokens_above
    }
    if not holding:
        return NO_PRICE
    best = next(iter(holding))
    for index, price in holding.items():
        if _beats(price, holding[best]):
            best = index
    if not all(_beats(holding[best], price) for i, price in holding.items() if i != best):
        return TIED
    # A batch round, say, is never given the standard price for want of a batch entry.
    return best if all(getattr(holding[best], key) == labels[key] for key in LABELS) else NO_PRICE


def _beats(price: Price, other: Price) -> bool:
    """More conditions win, then the higher threshold, then the later start."""
    if _specificity(price) != _specificity(other):
        return _specificity(price) > _specificity(other)
    ours, theirs = price.input_tokens_above, other.input_tokens_above
    if ours is not None and theirs is not None and ours != theirs:
        return ours > theirs
    return (price.starts, -price.ends) > (other.starts, -other.ends)


def _specificity(price: Price) -> int:
    return sum(getattr(price, key) not in (None, ()) for key in _CONDITIONS)


def current_entries(prices: tuple[Price, ...], moment: float) -> set[int]:
    """The entries in force at `moment` that no later one with the same conditions replaces."""
    rivals: dict[tuple[object, ...], dict[int, Price]] = {}
    for index, price in enumerate(prices):
        if price.starts <= moment < price.ends:
            conditions = tuple(getattr(price, key) for key in _CONDITIONS)
            rivals.setdefault(conditions, {})[index] = price
    return {
        index
        for group in rivals.values()
        for index, price in group.items()
        if not any(_beats(other, price) for other in group.values())
    }
