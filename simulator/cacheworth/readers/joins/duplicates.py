"""A call that several records describe counts once."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cacheworth.model.arrays import UNKNOWN, Bools, Ints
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
    # Comparing whole ids takes ten times the time and room, so their endings sieve them first.
    rows = np.flatnonzero(_recurs(id_endings(trace)) & trace.holds("request_id"))
    numbers = pd.factorize(ids.iloc[rows])[0]
    real = _recurs(numbers) & ~ids.iloc[rows].str.contains(PLACEHOLDER_ID).to_numpy(np.bool_)
    rows, numbers = rows[real], numbers[real]
    if not len(rows):
        return trace
    copies = Trace(
        trace.frame.take(rows), bodies=None if trace.bodies is None else trace.bodies[rows]
    )
    call = _calls(copies, numbers)
    order = np.lexsort([*reversed(_preferences(copies)), call])
    keep = np.ones(len(trace), np.bool_)
    keep[rows[order[1:][call[order][1:] == call[order][:-1]]]] = False
    return trace.take(np.flatnonzero(keep))


def id_endings(trace: Trace) -> Ints:
    """The last eight bytes of each round's id, as a number."""
    ids = pa.chunked_array(trace.column("request_id")).cast(pa.large_binary()).fill_null(b"")
    ends = pc.binary_slice(ids, -8).combine_chunks().view(pa.large_string())
    return np.frombuffer(pc.ascii_lpad(ends, 8).buffers()[2], np.int64, len(ends))


def _recurs(values: Ints) -> Bools:
    ordered = np.sort(values)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    return np.array(pc.is_in(values, pa.array(repeated)), np.bool_)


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
