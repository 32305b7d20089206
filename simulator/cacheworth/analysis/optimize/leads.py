"""Guesses, from one replay, what pings or warm-ups would save. Only the best are replayed."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Final, NamedTuple

import numpy as np

from cacheworth.analysis.replay import Simulation
from cacheworth.analysis.replay.schedule import Mode
from cacheworth.analysis.replay.upkeep import pauses_after
from cacheworth.engine.inference import round_before
from cacheworth.engine.values import NO_NODE, Int32s
from cacheworth.model.arrays import UNKNOWN, Floats, Ints
from cacheworth.model.policy import KeepAlive, Policy

MOST_PINGS: Final = 100
"""In one pause. More cost over twice a rewrite even at the lowest published read rates."""
STOPS_TRIED: Final = 3


class Lead(NamedTuple):
    saving: float
    policy: Policy


def ping_interval(ttl: float) -> float:
    """Just inside the TTL, with room for delays. A shorter interval would only add pings."""
    return ttl - min(ttl / 10, 300)


def leads(run: Simulation, policy: Policy) -> Iterator[Lead]:
    """`policy`, which `run` replayed, with each kind of upkeep that looks as if it would pay."""
    if policy.kind in ("none", "explicit") or not run.outcome.cacheable.any():
        return
    rates = _Rates(run)
    pings = _ping_savings(run, rates)
    yield from (Lead(saving, replace(policy, keep_alive=ping)) for saving, ping in pings)
    if (warmed := _warm_saving(run, rates)) > 0:
        for saving, ping in [(0.0, None), *pings]:
            yield Lead(saving + warmed, replace(policy, keep_alive=ping, warm_up="warm"))


class _Rates:
    """For each round: what a token costs when read and when not, and how long its entry lasts."""

    def __init__(self, run: Simulation) -> None:
        subject, marks = run.subject, run.traffic.marks
        plain, self.read, short, long = (
            np.nan_to_num(subject.pricer.rates(name)[subject.rows])
            for name in ("input", "cached_input", "cache_write", "cache_write_long")
        )
        self.ttl: Floats = np.full(len(subject), np.inf)
        np.minimum.at(self.ttl, marks.round[marks.ttl > 0], marks.ttl[marks.ttl > 0])
        rules = [route.cache.marks for route in subject.routes]
        is_long = (
            self.ttl > np.array([r.short_ttl if r else np.inf for r in rules])[subject.route_of]
        )
        on_marks = run.schedule.mode == Mode.MARKS
        self.unread = np.maximum(np.where(is_long, long, short) * on_marks, plain)
        self.hit_rate = np.ones(len(subject))
        for number, curve in run.caches.curves.items():
            rounds = (subject.cache_of == number) & (run.schedule.mode == Mode.INTERVAL)
            self.ttl[rounds], self.hit_rate[rounds] = curve.idle_limits[0], curve.rates[0]


def _ping_savings(run: Simulation, rates: _Rates) -> list[tuple[float, KeepAlive]]:
    out, sent = run.outcome, run.traffic.rounds
    cached = np.flatnonzero(
        (out.cacheable > 0) & np.isfinite(rates.ttl) & ~run.subject.timing.undated
    )
    if not len(cached):
        return []
    pauses, ttl = pauses_after(run.subject, run.traffic), rates.ttl[cached]
    interval = ping_interval(ttl.min())
    tokens, hit, margin = out.cacheable[cached], rates.hit_rate[cached], rates.unread - rates.read
    price = tokens * (rates.unread[cached] - hit * margin[cached])
    due = np.minimum(pauses.pings_due(interval)[cached], MOST_PINGS).astype(np.int64)
    # The nth ping is paid for in every pause that lasts that long.
    nth_costs = np.cumsum(np.bincount(due, price, MOST_PINGS + 1)[::-1])[::-1]

    back, node = pauses.ended_by[cached], pauses.node[cached]
    reuses = (run.subject.previous[back] == cached) | (pauses.node[back] == node)
    kept = np.minimum(np.minimum(tokens, sent.cap[back]), out.cacheable[back]) * hit
    opening, overdue = _shared_openings(run, pauses.node)
    regained = np.maximum(kept - np.maximum(out.read, opening)[back], 0) * (back != UNKNOWN)
    gains = [regained * reuses * margin[back], np.maximum(opening - out.read, 0) * margin]
    late = np.concatenate([pauses.seconds[cached] - ttl, overdue])
    needed = np.clip(np.ceil(late / interval), 0, MOST_PINGS + 1).astype(np.int64)
    nth_gains = np.bincount(needed, np.concatenate(gains), MOST_PINGS + 2)[:-1]

    savings = np.cumsum((nth_gains - nth_costs)[1:])
    best = np.argsort(-savings, kind="stable")[:STOPS_TRIED]
    return [(savings[n], KeepAlive(interval, (n + 1) * interval)) for n in best if savings[n] > 0]


def _shared_openings(run: Simulation, deepest: Int32s) -> tuple[Ints, Floats]:
    """Pings also renew a prompt's first mark, which other conversations may share. For each round,
    the tokens at that mark and how long ago their entry expired."""
    marks, start = run.traffic.marks, run.traffic.rounds.start
    tokens, overdue = np.zeros(len(start), np.int64), np.zeros(len(start))
    minimum = np.array([r.usual_minimum(run.subject.scenario) for r in run.subject.routes])
    stored = (marks.ttl > 0) & (marks.tokens >= minimum[run.subject.route_of[marks.round]])
    marks = marks.take(stored & (marks.node != deepest[marks.round]))
    marks = marks.take(np.lexsort((marks.tokens, marks.round)))
    first = marks.take(np.diff(marks.round, prepend=UNKNOWN) > 0)
    before = round_before(first.node.astype(np.int64))
    tokens[first.round] = first.tokens * (before != UNKNOWN)
    overdue[first.round] = start[first.round] - start[first.round[before]] - first.ttl
    return tokens, overdue


def _warm_saving(run: Simulation, rates: _Rates) -> float:
    out = run.outcome
    early = np.flatnonzero(out.pending != NO_NODE)
    tokens = np.minimum(run.subject.tree.tokens[out.pending[early]], out.cacheable[early])
    unread = np.maximum(tokens * rates.hit_rate[early] - out.read[early], 0)
    return float(unread @ (rates.unread - rates.read)[early])
