"""Finds the earlier request most like each one, and lines the two up block by block.

A round is compared with at most three others, which are found by look-up and not by search.
Rounds are numbered by their place among those that have blocks.
"""

from functools import cached_property
from typing import Any, Final

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cacheworth.analysis.replay import Subject
from cacheworth.engine.inference import round_before
from cacheworth.engine.values import NO_NODE
from cacheworth.model.arrays import UNKNOWN, Bools, Ints
from cacheworth.model.prompts import Level

LONG_BLOCK_TOKENS: Final = 256
"""A shorter message that resembles another is a new question, not an edit."""
RESENT_TURN_BLOCKS: Final = 3
"""A message sent again in another form, the reply to it and the next message."""
_MIX: Final = np.int64(0x1E3779B97F4A7C15)


def runs(starts: Ints, lengths: Ints) -> Ints:
    """Each start followed by the next numbers, so many in all."""
    shift: Ints = starts - (np.cumsum(lengths) - lengths)
    return np.repeat(shift, lengths) + np.arange(int(lengths.sum()))


class Alignment:
    """Pairs of a round and an earlier one. `owner`, `block` and `matched` have an entry for each
    block of each pair's later round, and the other arrays one for each pair."""

    def __init__(self, subject: Subject, ours: Ints, theirs: Ints) -> None:
        prefixes = subject.blocks
        self.ours, self.theirs, self._blocks = ours, theirs, prefixes.blocks
        self.first, self.their_first = prefixes.first[ours], prefixes.first[theirs]
        self.length = prefixes.end[ours] - self.first
        self.their_length = prefixes.end[theirs] - self.their_first
        self._starts = np.cumsum(self.length) - self.length
        self.owner = np.repeat(np.arange(len(ours)), self.length)
        self.index = np.arange(len(self.owner)) - self._starts[self.owner]
        self.block = self.first[self.owner] + self.index
        self.digest = prefixes.blocks["digest"][self.block]
        facing = self.index < self.their_length[self.owner]
        opposite = (self.their_first[self.owner] + self.index) * facing
        self._in_place: Bools = facing & (self.digest == prefixes.blocks["digest"][opposite])
        differing = np.where(self._in_place, self.length[self.owner], self.index)
        self.diverges: Ints = np.minimum.reduceat(differing, self._starts)
        """The number of blocks that the two begin with in common."""

    @cached_property
    def tokens(self) -> Ints:
        return np.asarray(self._blocks["tokens"][self.block], np.int64)

    @cached_property
    def matched(self) -> Bools:
        """Blocks that the earlier round has too, wherever it has them."""
        rest = self.their_length - self.diverges
        pair = np.repeat(np.arange(len(rest)), rest)
        index = runs(self.diverges, rest)
        facing = index < self.length[pair]
        spare = ~(facing & self._in_place[(self._starts[pair] + index) * facing])
        pair, index = pair[spare], index[spare]
        theirs = self._blocks["digest"][self.their_first[pair] + index] + pair * _MIX
        matched, moved = self._in_place.copy(), np.flatnonzero(~self._in_place)
        matched[moved] = pd.Index(self.digest[moved] + self.owner[moved] * _MIX).isin(theirs)
        return matched

    @cached_property
    def recurring(self) -> Ints:
        """The tokens past the first difference that the earlier round has too."""
        return self.total(self.tokens * (self.matched & (self.index >= self.diverges[self.owner])))

    def at(self, index: Ints) -> Ints:
        """Where one block of each pair's later round stands, or its last if it has fewer."""
        return np.asarray(self._starts + np.minimum(index, self.length - 1))

    def total(self, values: NDArray[Any]) -> Ints:
        return np.add.reduceat(values, self._starts, dtype=np.int64)

    def through_last(self, holds: Bools) -> Ints:
        """The number of blocks up to and with the last for which something holds."""
        return np.maximum.reduceat((self.index + 1) * holds, self._starts)

    def through_best(self, worth: Ints) -> Ints:
        """The number of first blocks whose worth adds up to most."""
        running = np.cumsum(worth)
        running -= (running - worth)[self._starts][self.owner]
        best = np.maximum.reduceat(running, self._starts)
        return self.through_last((running == best[self.owner]) & (worth > 0))


def most_similar(subject: Subject, predecessor: Ints) -> Alignment:
    """Each round that may have lost a prefix, beside the round it would have had it from."""
    prefixes = subject.blocks
    new = np.bincount(prefixes.tree.creator, minlength=len(prefixes.rounds))
    alone = (new > 0) & (predecessor == UNKNOWN)
    departs = (new > 0) & (predecessor != UNKNOWN) & (predecessor != prefixes.paths.extends)
    options = [np.where(departs, predecessor, UNKNOWN)]
    for other in (_siblings(subject, new), *_sharers(subject, new)):
        fresh = alone & np.logical_and.reduce([other != each for each in options])
        options.append(np.where(fresh, other, UNKNOWN))
    table = np.column_stack(options)
    ours, option = np.nonzero(table != UNKNOWN)
    pairs = Alignment(subject, ours, table[ours, option])
    if not (np.diff(ours) == 0).any():
        return pairs
    best = _heaviest(ours, pairs.total(pairs.tokens * pairs.matched))
    return Alignment(subject, ours[best], pairs.theirs[best])


def _siblings(subject: Subject, new: Ints) -> Ints:
    """The latest round to leave the tree at the same node, if possible by a block as long."""
    prefixes, siblings = subject.blocks, np.full(len(new), UNKNOWN)
    places = np.flatnonzero(new)
    block = prefixes.end[places] - new[places]
    fork = prefixes.tree.parent[prefixes.paths.node_of_block[block]].astype(np.int64)
    size, rounds = prefixes.blocks["tokens"][block], prefixes.rounds[places]
    point = np.where(fork == NO_NODE, -1 - subject.scope[rounds], fork)
    found = np.where(fork == NO_NODE, UNKNOWN, prefixes.tree.creator[fork])
    for key in (point, point * 2**31 + size):
        before = round_before(key)
        found = np.where(before == UNKNOWN, found, places[before])
    # Only text can tell an edited message from another, so other rounds have no use for these.
    readable = subject.has_body[rounds] & (prefixes.paths.extends[places] == UNKNOWN)
    readable &= (size >= LONG_BLOCK_TOKENS) | (new[places] >= RESENT_TURN_BLOCKS)
    instructions = prefixes.blocks["level"][block] != Level.CONVERSATION
    siblings[places] = np.where(instructions | readable, found, UNKNOWN)
    return siblings


def _sharers(subject: Subject, new: Ints) -> tuple[Ints, Ints]:
    """The latest rounds to have sent, after another prefix, the last of a round's new blocks
    that is not new in itself, and the longest of them."""
    prefixes = subject.blocks
    # Nodes are numbered as they were created, so these are the blocks of nodes 0, 1, 2...
    block, creator = runs(prefixes.end - new, new), prefixes.tree.creator
    scope = subject.logged.groups("scope")[0][subject.rows[prefixes.rounds]]
    content, distinct = pd.factorize(prefixes.blocks["digest"][block] + scope[creator] * _MIX)
    node = np.flatnonzero(np.bincount(content, minlength=len(distinct))[content] > 1)
    before = round_before(content[node])
    ours, theirs = creator[node], creator[node[before]]
    size = prefixes.blocks["tokens"][block[node]]
    repeated = (before != UNKNOWN) & (ours != theirs) & (size > 0)
    ours, theirs, size = ours[repeated], theirs[repeated], size[repeated]
    last, longest = np.full((2, len(new)), UNKNOWN)
    last[ours] = theirs
    heaviest = _heaviest(ours, size)
    longest[ours[heaviest]] = theirs[heaviest]
    return last, longest


def _heaviest(group: NDArray[np.integer], weight: NDArray[np.integer]) -> Ints:
    """The first place of the greatest weight in each run of a rising `group`."""
    most = np.zeros(group.max(initial=-1) + 1, weight.dtype)
    np.maximum.at(most, group, weight)
    places = np.flatnonzero(weight == most[group])
    return places[np.diff(group[places], prepend=UNKNOWN) > 0]
