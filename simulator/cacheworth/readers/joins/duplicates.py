"""A call that several records describe counts once."""

import numpy as np
import pandas as pd

from cacheworth.model.arrays import UNKNOWN, Ints
from cacheworth.model.trace import Trace
from cacheworth.readers.assemble import working
from cacheworth.readers.rounds import PLACEHOLDER_ID

_SHORTEST_UNIQUE_ID = 20
"""Shorter ids recur by chance: local servers and test doubles draw them from a small range."""
_LONGEST_CALL_SECONDS = 600


def without_duplicates(trace: Trace) -> Trace:
    """Keep the most complete copy of each call, as told by its id."""
    if "request_id" not in trace.frame:
        return trace
    ids = trace.frame["request_id"]
    numbers = pd.factorize(ids)[0]
    rows = np.flatnonzero((np.bincount(numbers + 1)[numbers + 1] > 1) & (numbers != UNKNOWN))
    rows = rows[~ids.iloc[rows].str.contains(PLACEHOLDER_ID).to_numpy(np.bool_)]
    if not len(rows):
        return trace
    copies = Trace(
        trace.frame.take(rows), bodies=None if trace.bodies is None else trace.bodies[rows]
    )
    call = _calls(copies, numbers[rows])
    order = np.lexsort([*reversed(_preferences(copies)), call])
    keep = np.ones(len(trace), np.bool_)
    keep[rows[order[1:][call[order][1:] == call[order][:-1]]]] = False
    return trace.take(np.flatnonzero(keep))


def _calls(copies: Trace, numbers: Ints) -> Ints:
    """Number the calls. Under a short id, copies must also agree in size and roughly in time."""
    is_short = (copies.frame["request_id"].str.len() < _SHORTEST_UNIQUE_ID).to_numpy(np.bool_)
    sizes = pd.Series(copies.counts("input_tokens"))
    size = sizes.where(sizes != UNKNOWN, sizes.groupby(numbers).transform("max")).to_numpy()
    size, seconds = size * is_short, copies.seconds() * is_short
    order = np.lexsort([seconds, size, numbers])
    is_new = (np.diff(numbers[order]) != 0) | (np.diff(size[order]) != 0)
    is_new |= np.diff(seconds[order]) > _LONGEST_CALL_SECONDS
    calls = np.zeros(len(order), np.int64)
    calls[order[1:]] = np.cumsum(is_new)
    return calls


def _preferences(copies: Trace) -> list[np.ndarray]:
    """Sort keys that put the best copy first, the weightiest first."""
    usage = copies.usage
    has_body = np.zeros(len(copies)) if copies.bodies is None else pd.notna(copies.bodies)
    return [
        usage.input_tokens == UNKNOWN,
        usage.cached_input_tokens == UNKNOWN,
        -usage.output_tokens,
        -np.sum([counts != UNKNOWN for counts in usage], axis=0),
        has_body == 0,
        copies.flags(working("second_hand")),
        copies.seconds(),
        -copies.frame.notna().to_numpy().sum(axis=1),
    ]
