"""Responses with several billed passes, of which only the last message pass is replayed."""

import numpy as np

from cacheworth.model.arrays import UNKNOWN, Bools
from cacheworth.model.trace import Trace
from cacheworth.model.usage import Pass, Usage, UsageColumns


def own_usage(trace: Trace) -> UsageColumns:
    """Each round's counts, without those of its side passes."""
    usage = trace.usage
    several = _passes_by_row(trace)
    if several:
        usage = UsageColumns._make(column.copy() for column in usage)
    for row, passes in several.items():
        for column, count in zip(usage, passes[_own(passes)].usage, strict=True):
            column[row] = UNKNOWN if count is None else count
    return usage


def with_own_usage(trace: Trace, usage: UsageColumns, replayed: Bools, uncached: Bools) -> Trace:
    """Put simulated counts in place. Side passes stay as recorded unless caching is off."""
    several = _passes_by_row(trace)
    if not several:
        return trace.with_usage(usage)
    column = trace.frame["passes"].to_numpy(copy=True)
    for row, recorded in several.items():
        passes = list(recorded)
        if uncached[row]:
            passes = [p._replace(usage=Usage(p.usage[0], 0, 0, 0, *p.usage[4:])) for p in passes]
        if replayed[row]:
            own = Usage._make(None if c[row] == UNKNOWN else int(c[row]) for c in usage)
            passes[_own(recorded)] = passes[_own(recorded)]._replace(usage=own)
        column[row] = tuple(passes)
        for total, counts in zip(usage, zip(*(p.usage for p in passes), strict=True), strict=True):
            total[row] = UNKNOWN if None in counts else sum(counts)
    return trace.with_usage(usage).assign(passes=column)


def _passes_by_row(trace: Trace) -> dict[int, tuple[Pass, ...]]:
    if "passes" not in trace.frame:
        return {}
    column = trace.frame["passes"]
    return {int(row): column.iloc[row] for row in np.flatnonzero(column.notna())}


def _own(passes: tuple[Pass, ...]) -> int:
    messages = [index for index, each in enumerate(passes) if each.kind == "message"]
    return messages[-1] if messages else len(passes) - 1
