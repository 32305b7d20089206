"""A batch's requests and results are in separate files, and meet by `custom_id`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cacheworth.model.trace import Trace
from cacheworth.readers.assemble import working
from cacheworth.readers.rounds import Role

_FROM_REQUEST = ["model", "request_ttl", "scope"]


def join_batches(trace: Trace) -> Trace:
    """Give each result its request. A request with no result stays, with its counts unknown."""
    requests, results = (_numbered(trace, role) for role in (Role.BATCH_REQUEST, Role.BATCH_RESULT))
    if requests is None or results is None:
        return trace
    pairs = requests.merge(results, on=["link", "nth"], suffixes=("_asked", "_answered"))
    asked, answered = pairs["row_asked"].to_numpy(), pairs["row_answered"].to_numpy()
    donor = np.arange(len(trace))
    donor[answered] = asked
    frame = trace.frame.copy(deep=False)
    for name in frame.columns.intersection(_FROM_REQUEST):
        frame[name] = frame[name].array.take(np.where(frame[name].isna(), donor, frame.index))
    joined = replace(
        trace, frame=frame, bodies=None if trace.bodies is None else trace.bodies[donor]
    )
    return joined.take(np.delete(np.arange(len(trace)), asked))


def _numbered(trace: Trace, role: str) -> pd.DataFrame | None:
    """Batches may reuse ids, so the nth request under an id meets the nth result."""
    rows = np.flatnonzero(trace.equals(working("role"), role))
    if not len(rows):
        return None
    found = pd.DataFrame({"row": rows, "link": trace.frame[working("link")].array.take(rows)})
    return found.assign(nth=found.groupby("link").cumcount())
