"""Calls made only for the cache's sake: keep-alive pings and warm-ups."""

from functools import cache, partial
from typing import Any, Final, NamedTuple

import numpy as np

from cacheworth.analysis.replay.caches import Traffic
from cacheworth.analysis.replay.explicit import prefix_nodes
from cacheworth.analysis.replay.schedule import Assignment
from cacheworth.analysis.replay.subject import Subject
from cacheworth.engine.inference import round_before
from cacheworth.engine.values import NO_NODE, Int32s, Marks, Outcome, Rounds
from cacheworth.model.arrays import UNKNOWN, Floats, Ints
from cacheworth.model.errors import InputError
from cacheworth.model.policy import KeepAlive

KINDS: Final = ("call", "ping", "warm-up")
CALL, PING, WARM_UP = range(len(KINDS))
MAX_PINGS: Final = 20_000_000


class Calls(NamedTuple):
    """Each repeats the prompt of its `origin` as far as `node`."""

    origin: Ints
    kind: Ints
    start: Floats
    ready: Floats
    node: Int32s
    tokens: Int32s


class Pauses(NamedTuple):
    """For each round, the wait until the client next uses its entry or moves on from it."""

    node: Int32s
    """The deepest entry that the round leaves."""
    ended_by: Ints
    """The round that ends the wait, or `UNKNOWN`."""
    seconds: Floats

    def pings_due(self, interval: float) -> Floats:
        """The pings that would fall in each wait if they never stopped."""
        return (np.ceil(self.seconds / interval) - 1).clip(0)


def upkeep_calls(
    subject: Subject, assignments: list[Assignment], traffic: Traffic, first_pass: Outcome
) -> Calls:
    parts = []
    pauses = cache(partial(pauses_after, subject, traffic))
    for assignment in assignments:
        rounds, policy = assignment.rounds, assignment.policy
        if policy.keep_alive:
            if subject.timing.undated.all():
                raise InputError("pings are sent by the clock, so they need timestamps")
            cached = rounds[(first_pass.cacheable[rounds] > 0) & ~subject.timing.undated[rounds]]
            parts.append(_pings(cached, policy.keep_alive, traffic.rounds, pauses(), first_pass))
        if policy.warm_up == "prewarm":
            parts.append(_warm_ups(subject, rounds, traffic.rounds, first_pass))
    return Calls._make(map(np.concatenate, zip(*parts, strict=True)))


def with_calls(traffic: Traffic, calls: Calls) -> tuple[Traffic, Ints]:
    """The traffic with the calls in their places, and the kind of each of its rounds."""
    size = len(traffic.origin)
    order = np.argsort(np.concatenate([calls.start, traffic.rounds.start]), kind="stable")
    place = np.empty(len(order), np.int64)
    place[order] = np.arange(len(order))
    added = Rounds.plain(calls.start, calls.ready, calls.node, calls.tokens)
    columns: list[Any] = list(zip(added, traffic.rounds, strict=True))
    rounds = Rounds._make(np.concatenate(pair)[order] for pair in columns)

    own = traffic.marks
    first = np.searchsorted(own.round, np.arange(size + 1))
    counts = np.diff(first)[calls.origin]
    call = np.repeat(np.arange(len(counts)), counts)
    copied = own.take(
        np.arange(len(call)) + (first[calls.origin] - np.cumsum(counts) + counts)[call]
    )
    beyond = copied.tokens > calls.tokens[call]
    node = np.where(beyond, calls.node[call], copied.node)
    tokens = np.minimum(copied.tokens, calls.tokens[call])
    marks = [
        Marks.of(place[call], node, tokens, copied.ttl, copied.lookback),
        Marks.of(place[len(counts) + own.round], *own[1:]),
    ]
    origin = np.concatenate([calls.origin, traffic.origin])[order]
    kind = np.concatenate([calls.kind, np.full(size, CALL)])[order]
    return Traffic(
        origin, rounds, Marks.merge(marks), traffic.mode[origin], traffic.waits[origin]
    ), kind


def _deepest_cached(traffic: Traffic) -> Int32s:
    node, marks = traffic.rounds.leaf.copy(), traffic.marks.take(traffic.marks.ttl > 0)
    deepest_last = np.argsort(marks.tokens, kind="stable")
    node[marks.round[deepest_last]] = marks.node[deepest_last]
    return node


def pauses_after(subject: Subject, traffic: Traffic) -> Pauses:
    node, size = _deepest_cached(traffic), len(subject)
    # A conversation's next round supersedes its history, but not instructions that others share.
    named = subject.trace.holds("conversation")[subject.rows]
    superseded = (named | ~subject.has_blocks) & (node != prefix_nodes(subject))
    before = round_before(subject.thread)
    moved_on_from = np.where(np.append(superseded, False)[before], before, UNKNOWN)
    ended_by = np.full(size + 1, size)
    for earlier in (round_before(node.astype(np.int64)), subject.previous, moved_on_from):
        np.minimum.at(ended_by, earlier, np.arange(size))
    ended_by, start = ended_by[:-1], subject.timing.start
    # Seconds since 1970 are too coarse as floats to give an exact multiple of an interval.
    seconds = (np.append(start, np.inf)[ended_by] - start).round(5)
    return Pauses(node, np.where(ended_by == size, UNKNOWN, ended_by), seconds)


def _pings(
    cached: Ints, ping: KeepAlive, rounds: Rounds, pauses: Pauses, first_pass: Outcome
) -> Calls:
    # The client cannot know whether the conversation will return, so it pings until it stops.
    most = int(round(ping.stop_after / ping.interval, 9))
    counts = np.minimum(pauses.pings_due(ping.interval)[cached], most).astype(np.int64)
    if counts.sum() > MAX_PINGS:
        raise InputError(f"the policy sends more than the limit of {MAX_PINGS:,} pings")
    origin = np.repeat(cached, counts)
    nth = np.arange(len(origin)) - np.repeat(np.cumsum(counts) - counts, counts) + 1
    start = rounds.start[origin] + nth * ping.interval
    tokens = first_pass.cacheable[origin]
    return Calls(origin, np.full(len(origin), PING), start, start, pauses.node[origin], tokens)


def _warm_ups(subject: Subject, chosen: Ints, rounds: Rounds, first_pass: Outcome) -> Calls:
    """One call ahead of each write that other rounds could not wait for."""
    waiting = chosen[first_pass.pending[chosen] != NO_NODE]
    readable = rounds.start[waiting] + first_pass.wait[waiting]
    # The entry's writer is known by when it is ready; of several such, the earliest to start.
    by_ready = np.argsort(rounds.ready, kind="stable")
    writer = by_ready[np.searchsorted(rounds.ready[by_ready], readable - 1e-3)]
    bursts = first_pass.pending[waiting].astype(np.int64) * len(subject) + writer
    first = np.unique(bursts, return_index=True)[1]
    origin, writer, node = waiting[first], writer[first], first_pass.pending[waiting[first]]
    ready = rounds.start[writer]
    # A warm-up has no output to wait for, even where entries are readable only on completion.
    first_token = subject.timing.first_token(subject.first_token_seconds())[writer]
    start = ready - (np.fmin(rounds.ready[writer], first_token) - ready).clip(0)
    tokens = np.minimum(subject.tree.tokens[node], rounds.tokens[origin])
    return Calls(origin, np.full(len(origin), WARM_UP), start, ready, node, tokens)
