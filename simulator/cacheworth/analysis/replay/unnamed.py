"""Cache resources that a table books without naming them."""

import numpy as np
import pandas as pd

from cacheworth.analysis.replay.timing import start_times
from cacheworth.model.trace import Trace


def with_named_resources(trace: Trace) -> Trace:
    """Later rounds on the model that read exactly what a live resource holds are its users."""
    booked, unnamed = trace.holds("storage_seconds"), ~trace.holds("cache_resource")
    if not (booked & unnamed).any():
        return trace
    created, read = trace.counts("cache_created_tokens"), trace.counts("cached_input_tokens")
    size, times = np.where(booked, created, read), start_times(trace)
    rows = np.flatnonzero(unnamed & (size > 0))
    rows = rows[np.lexsort((~booked[rows], times[rows]))]
    alike = [trace.labels("model")[0][rows], size[rows]]
    latest = pd.Series(rows).where(booked[rows]).groupby(alike).ffill()
    rows, owner = rows[latest.notna()], latest.dropna().to_numpy(np.int64)
    lifetime = trace.seconds("storage_seconds")[owner]
    alive = (lifetime < 0) | (times[rows] - times[owner] <= lifetime)
    names = trace.column("cache_resource").to_numpy(object)
    names[rows[alive]] = "unnamed, of " + size[rows[alive]].astype(str).astype(object) + " tokens"
    return trace.assign(cache_resource=names)
