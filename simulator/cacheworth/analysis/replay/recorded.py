"""What a log's counters say about the caching that was in force."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cacheworth.analysis.replay import hit_rates
from cacheworth.analysis.replay.routes import Route
from cacheworth.catalog.observed import observed
from cacheworth.model.arrays import UNKNOWN, Bools, Floats, Ints
from cacheworth.model.usage import UsageColumns


class Recorded(NamedTuple):
    """For rounds in time order."""

    read: Ints
    """`UNKNOWN` where the counters show nothing of the cache."""
    cached_end: Ints
    """Read plus written, where marks were used; otherwise `UNKNOWN`."""
    long_end: Ints
    """The end of a long write that a short one followed; otherwise 0."""
    marked: Bools
    """The request is known to have carried marks."""
    unmarked: Bools
    """It is known to have been served without caching."""
    long: Bools
    ttl: Floats
    head_ttl: Floats
    """The lifetime of the write that ends at `long_end`; otherwise 0."""


def recorded_caching(
    usage: UsageColumns,
    asked_ttl: Floats,
    thread: Ints,
    scope: Ints,
    route_of: Ints,
    routes: list[Route],
) -> Recorded:
    rules = [route.cache.marks for route in routes]
    short_ttl = np.array([_lifetime(route) for route in routes])[route_of]
    long_ttl = np.array([(r and r.long_ttl) or np.nan for r in rules])[route_of]
    read, written = np.maximum(usage.cached_input_tokens, 0), usage.cache_created_tokens
    end = read + np.maximum(written, 0)
    # Where a model has both kinds of cache, only writes or a TTL tell that marks were used.
    has_marks = np.array([r is not None for r in rules])[route_of]
    has_both = np.array([route.cache.interval is not None for route in routes])[route_of]
    asked = ~np.isnan(asked_ttl)
    on_marks = has_marks & (~has_both | asked | _any_in_group(written > 0, thread))

    # Without a write count, a miss on a cache that otherwise reads is a write.
    missed = on_marks & (usage.cached_input_tokens == 0)
    wrote = missed & (written == UNKNOWN) & _any_in_group(read > 0, scope)
    minimum = np.array([(r and r.minimum_tokens) or 0 for r in rules])
    wrote[wrote] = usage.input_tokens[wrote] >= minimum[route_of[wrote]]
    active = on_marks & (end > 0) | wrote
    off = missed & (end == 0) & ~wrote
    # A best-effort cache that never hit was not counted at all, or not in use.
    best_effort = ~on_marks & _any_in_group(read > 0, route_of)
    written_long = usage.cache_created_long_tokens
    says_long = np.where(asked, asked_ttl > short_ttl, np.nan)
    says_long = np.where((written > 0) & (written_long >= 0), written_long == written, says_long)
    long = _spread_over_thread(says_long, thread, scope) & ~np.isnan(long_ttl)
    mixed = (written_long > 0) & (written_long < written)
    return Recorded(
        read=np.where(active | best_effort, read, UNKNOWN),
        # A log with no write count marks its whole prompt, as far as can be told.
        cached_end=np.where(active, np.where(written == UNKNOWN, usage.input_tokens, end), UNKNOWN),
        long_end=np.where(mixed, read + written_long, 0),
        marked=active | (on_marks & asked),
        unmarked=off & ~asked,
        long=long,
        ttl=np.where(long, long_ttl, short_ttl),
        head_ttl=np.nan_to_num(long_ttl) * mixed,
    )


def _lifetime(route: Route) -> float:
    """The short TTL, or how long a best-effort cache can explain a read."""
    marks = route.cache.marks
    return marks.short_ttl if marks else hit_rates.listed(route, observed()).idle_limits[-1]


def _any_in_group(holds: Bools, group: Ints) -> Bools:
    found = np.zeros(group.max(initial=-1) + 1, np.bool_)
    found[group[holds]] = True
    return found[group]


def _spread_over_thread(says_long: Floats, thread: Ints, scope: Ints) -> Bools:
    """A round that wrote nothing has its conversation's TTL, else that of the latest write."""
    if not (says_long == 1).any():
        return np.zeros(len(thread), np.bool_)
    earlier = pd.Series(says_long).groupby(thread, sort=False).ffill()
    latest = pd.Series(says_long).groupby(scope, sort=False).ffill()
    return (earlier.groupby(thread, sort=False).bfill().fillna(latest) == 1).to_numpy(np.bool_)
