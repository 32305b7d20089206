"""Task graphs that read files and deal their rounds out into parts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Final

import numpy as np
import pandas as pd

from cacheworth.model.arrays import Ints
from cacheworth.model.trace import Trace
from cacheworth.readers.combine import combine
from cacheworth.readers.joins.duplicates import id_endings, without_duplicates
from cacheworth.readers.options import ReadOptions
from cacheworth.readers.reading import scan_sources
from cacheworth.readers.sources import Source

Task = Any
"""A `dask.delayed` value."""

_PLACE: Final = "__place"
"""A round's place in the whole input, which orders those that start together."""


def task(function: Callable[..., Any], *inputs: Task, outputs: int | None = None) -> Task:
    from dask.delayed import delayed

    return delayed(function, nout=outputs)(*inputs)


def read_shares(sources: list[Source], options: ReadOptions, count: int) -> list[Task]:
    """Parquet files in up to `count` runs. Other logs refer to one another, so they stay whole."""
    tables = [source for source in sources if source.path.lower().endswith(".parquet")]
    others = [source for source in sources if not source.path.lower().endswith(".parquet")]
    step = max(-(-len(tables) // count), 1)
    shares = [others, *(tables[start : start + step] for start in range(0, len(tables), step))]
    return [task(partial(_read, share, options, number)) for number, share in enumerate(shares)]


def calls_once(shares: list[Task], count: int) -> list[Task]:
    """Copies of a call meet in one part, which keeps the best."""
    return [task(without_duplicates, part) for part in dealt(shares, _by_id, count)]


def dealt(traces: list[Task], numbers: Callable[[Trace, int], Ints], count: int) -> list[Task]:
    hands = [task(partial(_deal, numbers, count), trace, outputs=count) for trace in traces]
    return [task(_gather, *(hand[number] for hand in hands)) for number in range(count)]


def unplaced(part: Trace) -> Trace:
    return replace(part, frame=part.frame.drop(columns=_PLACE))


def _read(sources: list[Source], options: ReadOptions, number: int) -> Trace:
    trace = combine(scan_sources(sources, options), [], options)
    return trace.assign(**{_PLACE: (number << 40) + np.arange(len(trace))})


def _by_id(trace: Trace, count: int) -> Ints:
    keys = np.where(trace.holds("request_id"), id_endings(trace), trace.counts(_PLACE))
    return np.asarray(pd.util.hash_array(keys) % np.uint64(count), np.int64)


def _deal(numbers: Callable[[Trace, int], Ints], count: int, trace: Trace) -> list[Trace]:
    part_of = numbers(trace, count) if len(trace) else np.zeros(0, np.int64)
    order = np.argsort(part_of, kind="stable")
    ends = np.cumsum(np.bincount(part_of, minlength=count))
    return [_lean(trace.take(rows)) for rows in np.split(order, ends[:-1])]


def _lean(piece: Trace) -> Trace:
    """Without the notes, and the names of conversations, that belong to other rounds."""
    if "conversation" in piece.frame:
        piece = piece.assign(
            conversation=piece.frame["conversation"].cat.remove_unused_categories()
        )
    return replace(piece, skipped=())


def _gather(*pieces: Trace) -> Trace:
    part = Trace.concat([piece for piece in pieces if len(piece)] or pieces[:1])
    return part.take(np.argsort(part.counts(_PLACE)))
