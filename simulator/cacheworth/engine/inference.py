"""Infers the prefix tree of a log that holds only counts.

Each round is one node, under the round it continues or else under a prefix shared between
conversations. How much it has in common with those is a per-round limit: what its counters show
where they can, and a belief where they cannot.
"""

from typing import Final, NamedTuple

import numpy as np
import pandas as pd

from cacheworth.engine.compiled import kernel
from cacheworth.engine.values import NO_LIMIT, NO_NODE, Int32s, Tree
from cacheworth.model.arrays import UNKNOWN, Bools, Floats, Ints

FRAMING_TOKENS: Final = 16
"""What may follow a prompt's last mark, and count as cached in a log with no write count."""
WHOLE_PROMPT: Final = 0.99
"""A mark this far into a prompt leaves out no more than the provider's own framing."""


class Counts(NamedTuple):
    """Usage-only rounds, in time order."""

    start: Floats
    ready: Floats
    prompt: Ints
    read: Ints
    """`UNKNOWN` where caching was off or the counter is missing: such a round shows no break."""
    cached_end: Ints
    """Read plus written, on a cache with marks; otherwise `UNKNOWN`."""
    ttl: Floats
    """The lifetime that was in force."""
    head_ttl: Floats
    """The lifetime of a longer write ahead of that one; otherwise 0."""
    thread: Ints
    """A conversation on one model, or else the rounds that may be chained."""
    chained: Bools
    """The log names neither the round's conversation nor the round that it continues."""
    family: Ints
    """Threads that may begin with the same prefix."""
    stated_previous: Ints
    """The round that the log says this one continues, or `UNKNOWN`."""
    compacted: Bools
    trim: Floats
    """The share by which a prompt may shrink and still continue the one before."""
    shared_prefix: Ints
    """The size of the family's common prefix, where it is given; otherwise `UNKNOWN`."""
    usual_prefix: Ints
    """A guess at that size for when the counters give none."""


class Beliefs(NamedTuple):
    """For each round, what is taken as true where its counters are silent."""

    intact: Floats
    """The share of the previous prompt, past the shared prefix, that is unchanged."""
    intact_across_expiry: Floats
    warm: Floats
    """The share of the shared prefix that is cached from outside the trace."""
    resumed: Floats
    """The share of a first prompt that is, because the log begins in mid-conversation."""


class Limits(NamedTuple):
    """The fields of the same names in `Rounds`."""

    cap: Int32s
    bonus: Int32s
    shared_tokens: Int32s
    outside: Int32s


class Inference:
    def __init__(self, counts: Counts) -> None:
        self.counts = counts
        self.previous = _previous_rounds(counts)
        has_previous = self.previous != UNKNOWN
        self.gap = np.where(has_previous, counts.start - counts.start[self.previous], np.inf)
        self.previous_prompt = np.where(has_previous, counts.prompt[self.previous], 0)
        self.previous_end = np.where(has_previous, counts.cached_end[self.previous], UNKNOWN)
        self.grew = (
            has_previous
            & ~counts.compacted
            & (counts.prompt >= self.previous_prompt * (1 - counts.trim))
        )
        # Only a cache with marks promises a hit, so only there is a low read evidence.
        shows_entry = (counts.cached_end != UNKNOWN) & (self.previous_end > 0)
        lived = self.gap <= counts.ttl[self.previous]
        self.witnessed = shows_entry & lived
        """The previous round's entry was alive, so the read measures what they have in common."""
        in_flight = counts.start < counts.ready[self.previous]
        self.witnessed &= ~in_flight
        self.read_previous = np.abs(counts.read - self.previous_end) <= FRAMING_TOKENS
        strays = counts.chained & shows_entry & ~self.read_previous
        self.grew &= ~(strays & in_flight)
        self.expired = shows_entry & ~lived & (counts.read < self.previous_end)
        self._lost_history = self.expired & _missed_longer_entry(counts, self.previous)
        self.fixed_mark = self.grew & shows_entry & (counts.cached_end == self.previous_end)
        """The last mark stayed where it was, so the counters say nothing of what follows it."""
        self.fixed_mark &= self.previous_end < WHOLE_PROMPT * self.previous_prompt
        self.family_alive = _family_alive(counts)
        self.shared_size = self._shared_sizes()
        # A chained round that read no more than the shared prefix owes its neighbour nothing.
        unrelated = strays & self.broken & (counts.read <= self.shared_size[counts.family])
        self.continues = (self.grew | self.witnessed) & ~unrelated
        opens = (counts.cached_end != UNKNOWN) & ~(self.grew & ~self.broken) & self.family_alive
        missed, hit = (
            np.bincount(counts.family, opens & holds)[counts.family] > 0
            for holds in (counts.read == 0, counts.read > 0)
        )
        self.shared_unmarked = missed & ~hit & (counts.shared_prefix != UNKNOWN)
        """A given prefix that was never read had no mark of its own."""

    @property
    def broken(self) -> Bools:
        """Rewritten inside the TTL, which no TTL can mend."""
        broken: Bools = self.witnessed & (self.counts.read < self.previous_end)
        return broken

    def tree(self) -> Tree:
        """Node `r` is round `r`; the shared prefixes follow, one for each family."""
        family, size = self.counts.family, len(self.previous)
        families = int(family.max(initial=-1)) + 1
        first_round = np.zeros(families, np.int64)
        first_round[family[::-1]] = np.arange(size)[::-1]
        above = np.where(self.continues, self.previous, size + family)
        parent = np.concatenate([above, np.full(families, NO_NODE)]).astype(np.int32)
        position = np.zeros(len(parent), np.int32)
        _count_depths(parent[:size], position)
        return Tree(
            parent=parent,
            tokens=np.concatenate([self.counts.prompt, self.shared_size]).astype(np.int32),
            position=position,
            creator=np.concatenate([np.arange(size), first_round]).astype(np.int32),
            forks=np.bincount(above, minlength=len(parent)) > 1,
        )

    def limits(self, beliefs: Beliefs) -> Limits:
        counts = self.counts
        read = np.maximum(counts.read, 0)
        on_marks = counts.cached_end != UNKNOWN
        shared = np.minimum(self.shared_size[counts.family], counts.prompt)
        shared_shown = on_marks & self.family_alive & ~self.shared_unmarked
        intact = np.where(self.expired, beliefs.intact_across_expiry, beliefs.intact)
        common = np.minimum(self.previous_prompt, counts.prompt)
        believed = common - (1 - intact) * np.maximum(common - shared, 0)
        cap = np.where(intact < 1, np.maximum(np.rint(believed), read * on_marks), NO_LIMIT)
        confirmed = on_marks & (self.previous_end > 0) & (read >= self.previous_end)
        cap = np.where(confirmed & self.grew & ~self.fixed_mark, NO_LIMIT, cap)
        cap = np.where(self.broken | self._lost_history | (self.witnessed & ~self.grew), read, cap)
        # A read beyond the previous entry is what a call missing from the log added to it.
        marked_less = self.previous_prompt - self.previous_end
        bonus = np.where(self.witnessed, np.maximum(read - self.previous_end, 0), 0)
        cap = np.where((bonus > 0) & (marked_less > 0), read, cap)

        # A long read belongs to the conversation, and says only that the shared part was whole.
        own_read = self.continues & (read > shared)
        shared_tokens = np.where(shared_shown & ~own_read, read, shared)
        explained = np.where(
            on_marks,
            self.witnessed | (shared_shown & ~own_read),
            self.continues | (self.family_alive & (read <= shared)),
        )
        warm = np.maximum(beliefs.warm * shared, beliefs.resumed * counts.prompt * ~self.continues)
        outside = np.where(counts.read == UNKNOWN, np.rint(warm), read * ~explained)
        return Limits(*(a.astype(np.int32) for a in (cap, bonus, shared_tokens, outside)))

    def _shared_sizes(self) -> Ints:
        """The shortest read that began a conversation or followed a loss, unless it is given."""
        counts = self.counts
        restarted = ~self.grew | self.broken | self.expired | (self.fixed_mark & counts.chained)
        restarted &= counts.read > 0
        families = int(counts.family.max(initial=-1)) + 1
        shortest = np.full(families, NO_LIMIT)
        np.minimum.at(shortest, counts.family[restarted], counts.read[restarted])
        given, usual = np.full(families, UNKNOWN), np.full(families, NO_LIMIT)
        np.maximum.at(given, counts.family, counts.shared_prefix)
        np.minimum.at(usual, counts.family, counts.usual_prefix)
        sizes = np.where(shortest < NO_LIMIT, shortest, usual % NO_LIMIT)
        return np.where(given == UNKNOWN, sizes, given)


def round_before(group: Ints) -> Ints:
    """For each round the one before it in its group, or `UNKNOWN`."""
    rounds = pd.Series(np.arange(len(group)))
    return rounds.groupby(group, sort=False).shift(fill_value=UNKNOWN).to_numpy(np.int64, copy=True)


def _previous_rounds(counts: Counts) -> Ints:
    stated = counts.stated_previous
    usable = (stated != UNKNOWN) & (stated < np.arange(len(stated)))
    usable &= counts.family[stated] == counts.family
    previous = np.where(usable, stated, round_before(counts.thread))
    # Conversations overlap, but a read on a cache with marks is as long as the entry that it found.
    rows = np.flatnonzero(counts.chained & (counts.cached_end > 0))
    read = counts.read[rows]
    if ((read > 0) & (read != counts.cached_end[previous[rows]])).any():
        sizes = np.column_stack([read, counts.cached_end[rows]])
        keys = (counts.thread[rows, None] * NO_LIMIT + sizes).ravel()
        left = pd.Series(np.column_stack([np.full(len(rows), np.nan), rows]).ravel())
        found = left.groupby(keys, sort=False).ffill().fillna(UNKNOWN).to_numpy(np.int64)[::2]
        alive = (found != UNKNOWN) & (counts.start[rows] - counts.start[found] <= counts.ttl[found])
        previous[rows[alive]] = found[alive]
    return previous


def _missed_longer_entry(counts: Counts, previous: Ints) -> Bools:
    """After a switch to a shorter TTL, rounds that did not read what the longer one still held."""
    switched: Bools = (previous != UNKNOWN) & (counts.ttl < counts.ttl[previous])
    if not switched.any():
        return switched
    held = {"until": (counts.start + counts.ttl)[previous], "end": counts.cached_end[previous]}
    last = pd.DataFrame(held).where(pd.Series(switched)).groupby(counts.thread).ffill()
    alive = counts.start <= last["until"].to_numpy()
    return np.asarray(alive & (counts.read < last["end"].to_numpy()), np.bool_)


def _family_alive(counts: Counts) -> Bools:
    """Where an earlier round of the family had left the shared prefix readable."""
    alive = np.zeros(len(counts.start), np.bool_)
    families = int(counts.family.max(initial=-1)) + 1
    _follow_families(counts, np.full(families, -np.inf), np.zeros(families), alive)
    return alive


@kernel
def _follow_families(counts: Counts, expires: Floats, ready: Floats, alive: Bools) -> None:
    head = np.zeros(len(expires))
    for r in range(len(counts.start)):
        family, now = counts.family[r], counts.start[r]
        exists = expires[family] >= now
        alive[r] = exists and ready[family] <= now
        if counts.read[r] != UNKNOWN:
            ready[family] = min(ready[family], counts.ready[r]) if exists else counts.ready[r]
            head[family] = max(head[family] * exists, counts.head_ttl[r])
            expires[family] = max(expires[family], now + max(counts.ttl[r], head[family]))


@kernel
def _count_depths(parent: Int32s, depth: Int32s) -> None:
    for node in range(len(parent)):
        depth[node] = depth[parent[node]] + 1
