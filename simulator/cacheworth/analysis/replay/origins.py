"""What counts leave open about a read's origin, which matters once the TTL changes.

A replay gives each family one shared prefix. There may be several, each idle for longer than that
one: a shorter TTL then loses reads, and a longer one gains reads that the log shows as writes.
"""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from cacheworth.engine.inference import Inference, round_before
from cacheworth.engine.values import NO_LIMIT, Int32s, Rounds
from cacheworth.model.arrays import UNKNOWN, Bools, Floats, Ints, sums_by


class Origins(NamedTuple):
    """For the subject's `rounds` whose reads are in doubt."""

    rounds: Ints
    ttl: Floats
    head_ttl: Floats
    """The longest TTL that may have served it."""
    least: Ints
    """What every call of its family found cached."""
    linked: Bools
    """It surely continues the round that it is taken to."""
    most: Ints
    """What it might have read had nothing expired."""
    idle: Floats
    """The time since its family's last call."""

    @classmethod
    def of(cls, inference: Inference, rounds: Ints, head: Floats, unknown_client: Bools) -> Self:
        counts, family = inference.counts, inference.counts.family
        shown = unknown_client & (counts.cached_end != UNKNOWN)
        hidden = _behind_neighbour(inference, unknown_client)
        if not (shown.any() or hidden.any()):
            none = rounds[:0]
            return cls(none, head[:0], head[:0], none, shown[:0], none, head[:0])
        guessed = shown & counts.chained & inference.witnessed
        matched = guessed & inference.read_previous & ~inference.fixed_mark
        stranger = shown & ~inference.continues | guessed & ~matched
        least, most = np.full(family.max() + 1, NO_LIMIT), np.zeros(family.max() + 1, np.int64)
        seen = stranger & inference.family_alive
        np.minimum.at(least, family[seen], counts.read[seen])
        np.maximum.at(most, family[seen], counts.read[seen])
        several = (least < most)[family]
        least = np.minimum(least, inference.shared_size)
        unlinked = stranger
        overlapping = np.zeros(len(rounds), np.bool_)
        if matched.any():
            unlinked = stranger | matched & _written_twice(inference)[inference.previous]
            skips = matched & (inference.previous != round_before(counts.thread))
            overlapping = sums_by(counts.thread, skips)[counts.thread] > 0
        unsure = shown & (several | overlapping | unlinked & inference.continues)
        rows = np.flatnonzero(unsure | (hidden > 0))
        # Among overlapping conversations, any call that lost its history may have had one.
        lost = stranger | counts.chained & inference.expired
        reach = np.minimum(np.where(overlapping, NO_LIMIT, most[family]), counts.prompt) * lost
        reach = np.maximum(reach, hidden)
        before = round_before(family)[rows] if len(rows) else rows
        idle = np.where(before == UNKNOWN, np.inf, counts.start[rows] - counts.start[before])
        ttls = counts.ttl[rows] * shown[rows], head[rows] * shown[rows]
        return cls(rounds[rows], *ttls, least[family[rows]], ~unlinked[rows], reach[rows], idle)

    def moved(self, head: Int32s, tail: Int32s, favours_caching: bool) -> Bools:
        """The rounds that a policy's longest and shortest TTLs take beyond what the log shows."""
        if favours_caching:
            longer = (head > self.head_ttl) | (tail > self.ttl)
            return longer & (self.idle <= head) & (self.most > 0)
        return (head > 0) & ((head < self.head_ttl) | (tail < self.ttl))

    def applied(self, given: Rounds, head: Int32s, tail: Int32s, favours_caching: bool) -> Rounds:
        moved = self.moved(head, tail, favours_caching)
        if favours_caching:
            rows, outside = self.rounds[moved], given.outside.copy()
            outside[rows] = np.maximum(outside[rows], self.most[moved])
            return given._replace(outside=outside)
        cap, shared = given.cap.copy(), given.shared_tokens.copy()
        for limit, lost in ((cap, moved & ~self.linked), (shared, moved & (head < self.head_ttl))):
            limit[self.rounds[lost]] = np.minimum(limit[self.rounds[lost]], self.least[lost])
        return given._replace(cap=cap, shared_tokens=shared)


def _behind_neighbour(inference: Inference, unknown_client: Bools) -> Ints:
    """With caching off, the most that a chained round has of a call before its neighbour."""
    counts = inference.counts
    blind = unknown_client & counts.chained & (counts.read == UNKNOWN)
    blind &= inference.previous != UNKNOWN
    if not (blind & ~inference.grew).any():
        return np.zeros(len(blind), np.int64)
    longest = pd.Series(inference.previous_prompt).groupby(counts.thread, sort=False).cummax()
    most = np.minimum(longest.to_numpy(np.int64), counts.prompt)
    return np.where(blind & (most > inference.previous_prompt * inference.grew), most, 0)


def _written_twice(inference: Inference) -> Bools:
    """Entries written while another of their length was alive: a read may be of either."""
    counts = inference.counts
    rows = np.flatnonzero(counts.chained & (counts.cached_end > counts.read))
    twin = round_before(counts.thread[rows] * NO_LIMIT + counts.cached_end[rows])
    twice, start = np.zeros(len(counts.start), np.bool_), counts.start[rows]
    twice[rows] = (twin != UNKNOWN) & (start - start[twin] <= counts.ttl[rows])
    return twice
