"""Providers' usage objects, read a shape at a time.

Objects that differ only in their positive numbers are read as columns by the adapter's usage map,
once a few of them have shown that this gives what the adapter gives for each alone.
"""

from collections import defaultdict, deque
from itertools import repeat
from operator import itemgetter
from typing import Any

import numpy as np

from cacheworth.adapters import adapter_for, adapter_of_usage
from cacheworth.adapters.shapes import GENERIC
from cacheworth.adapters.wire import MAX_COUNT, dig
from cacheworth.model.arrays import UNKNOWN, Ints
from cacheworth.model.errors import InputError
from cacheworth.model.notes import Skipped
from cacheworth.model.usage import Usage, UsageColumns
from cacheworth.readers.rounds import Round
from cacheworth.readers.text import ANY, decode

_FEWEST_FOR_BULK = 8
_DIGITS = b"0123456789"


def read_usage_objects(rounds: list[Round], skipped: list[Skipped]) -> list[Round]:
    """Fill in the rounds that carry a usage object. Those with a faulty one are skipped."""
    by_shape: defaultdict[tuple[str | None, bytes], list[Round]] = defaultdict(list)
    for call in rounds:
        if call.usage is not None:
            shape = call.usage.translate(None, b" ").replace(b":0", b":z").translate(None, _DIGITS)
            by_shape[call.api, shape].append(call)
    faulty = set()
    for alike in by_shape.values():
        if len(alike) >= _FEWEST_FOR_BULK and _read_together(alike):
            continue
        for call in alike:
            try:
                _fill([call], _columns(call.api, decode(call.usage, ANY)))
            except InputError as error:
                skipped.append(Skipped(call.source_file or "", call.source_line, str(error)))
                faulty.add(id(call))
    return [call for call in rounds if id(call) not in faulty] if faulty else rounds


def _columns(api: str | None, usage: Any) -> dict[str, Any]:
    if usage is None:
        return {}
    adapter = adapter_for(api)
    if adapter.api == GENERIC:
        adapter = adapter_of_usage(usage) or adapter
    stated = {name: v for name, v in adapter.usage_columns(usage).items() if v is not None}
    if usage and stated.keys().isdisjoint(Usage._fields) and adapter_of_usage(usage) is None:
        return stated | {"unknown_reason": "usage has no counter of a known API"}
    return stated if adapter.api == GENERIC else stated | {"api": adapter.api}


def _read_together(alike: list[Round]) -> bool:
    api = alike[0].api
    try:
        usages = ANY.decode_lines(b"\n".join([call.usage for call in alike]))
        shared = _columns(api, usages[0])
        counts = _count_columns(shared.get("api"), usages)
        checks = {row: _columns(api, usages[row]) for row in (0, len(alike) // 2, -1)}
    except (ValueError, TypeError, LookupError, RecursionError, OverflowError):
        return False
    labels = {name: value for name, value in shared.items() if name not in Usage._fields}
    if counts is None or not all(map(_is_fixed_by_shape, labels.values())):
        return False
    columns = {name: c for name, c in counts._asdict().items() if c.max() != UNKNOWN}
    if any(column.min() == UNKNOWN for column in columns.values()):
        return False
    if any(
        alone != labels | {n: c[row] for n, c in columns.items()} for row, alone in checks.items()
    ):
        return False
    for name, column in columns.items():
        deque(map(setattr, alike, repeat(name), column.tolist()), maxlen=0)
    _fill(alike, labels)
    return True


def _fill(calls: list[Round], columns: dict[str, Any]) -> None:
    """What a record states beside its usage stands, apart from its spelling of the API."""
    for name, value in columns.items():
        for call in calls:
            if name == "api" or getattr(call, name) is None:
                setattr(call, name, value)


def _is_fixed_by_shape(value: Any) -> bool:
    return value == 0 or (isinstance(value, str) and not any(map(str.isdigit, value)))


def _count_columns(api: str | None, usages: list[Any]) -> UsageColumns | None:
    usage_map = adapter_for(api).usage_map
    columns: dict[str, Ints] = {}
    for path in usage_map.paths:
        keys = path.split(".")
        if dig(usages[0], *keys) is not None:
            values: Any = usages
            for key in keys:
                values = map(itemgetter(key), values)
            column = columns[path] = np.array(list(values))
            if column.dtype != np.int64 or not 0 <= column.min() <= column.max() <= MAX_COUNT:
                return None
    return usage_map.read_columns(columns) if columns else None
