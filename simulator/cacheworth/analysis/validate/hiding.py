"""Takes out of a trace everything that its cache counters gave away."""

from dataclasses import replace
from typing import Final

import numpy as np
import pandas as pd

from cacheworth.analysis.replay import Subject
from cacheworth.model.arrays import Floats
from cacheworth.model.trace import Trace, nullable

_COUNTERS: Final = ("cached_input_tokens", "cache_created_tokens", "cache_created_long_tokens")
_TELLING: Final = (
    *_COUNTERS,
    *("miss_reason", "cache_status", "reported_cost", "passes", "storage_seconds"),
)


def hidden(subject: Subject) -> Trace:
    """The trace with its totals, and one TTL for each conversation on a cache with marks."""
    trace = subject.trace
    ttl = np.full(len(trace), np.nan)
    ttl[subject.rows] = conversation_ttls(subject)
    # A body shows its own marks.
    ttl[subject.rows[subject.has_body & subject.has_blocks]] = np.nan
    off = nullable(np.where(ttl == 0, 0, -1))
    blind = replace(trace, frame=trace.frame.drop(columns=list(_TELLING), errors="ignore"))
    return blind.assign(
        input_tokens=nullable(subject.all_usage.input_tokens),
        cached_input_tokens=off,
        cache_created_tokens=off,
        request_ttl=pd.array(np.where(ttl > 0, ttl, np.nan), "Float64"),
    )


def conversation_ttls(subject: Subject) -> Floats:
    """The TTL of most of a conversation's rounds; 0 if caching was off, NaN if it has no marks."""
    recorded, thread = subject.recorded, subject.thread
    marked, long, off = (
        np.bincount(thread, rounds)[thread]
        for rounds in (recorded.marked, recorded.marked & recorded.long, recorded.unmarked)
    )
    rules = [route.cache.marks for route in subject.routes]
    lifetimes = np.array([(r.short_ttl, r.long_ttl or r.short_ttl) if r else (0, 0) for r in rules])
    ttl = lifetimes[subject.route_of, (2 * long > marked).astype(np.int64)]
    return np.where(marked > 0, ttl, np.where(off > 0, 0, np.nan))
