"""Where a group's marks could go, and the policies that put them there."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Final, Self

import numpy as np

from cacheworth.analysis.compare.groups import Group
from cacheworth.analysis.replay import Subject
from cacheworth.catalog.rules import MarkRules
from cacheworth.model.arrays import UNKNOWN, Ints
from cacheworth.model.duration import parse_duration
from cacheworth.model.policy import Breakpoint, Policy
from cacheworth.model.prompts import Flag, Level

FEW_ROUNDS: Final = 300
FEW_BLOCKS: Final = 10_000
FEW_PLACES: Final = 7
BLOCK_PLACES: Final = (3, 8)
"""The most block positions that are tried: on a long trace, and on a small one."""
LEAST_SHARE: Final = (0.02, 0.0)
"""Of all repeated tokens, the share that must end at a position for it to be tried."""

Place = str | int


@dataclass(frozen=True)
class Places:
    ordered: list[Place]
    """From the start of a prompt to its end."""
    ttls: list[float]
    """Shortest first."""
    most_marks: int
    exhaustive: bool
    """There is time to try every set of places."""

    @classmethod
    def of(cls, subject: Subject, rules: MarkRules, group: Group) -> Self:
        shows_system = group.shows_system
        depths: dict[Place, float] = {"conversation": np.inf}
        if shows_system and not subject.has_blocks.all():
            depths["system"] = 1
        for level in (Level.TOOLS, Level.SYSTEM) if shows_system else ():
            block = subject.blocks.last_block(level, Flag.MARKABLE)
            if (block != UNKNOWN).any():
                depths[level.name.lower()] = _depth(subject, block[block != UNKNOWN])
        if subject.has_blocks.all():
            depths |= _block_depths(subject, rules)
        ttls = [parse_duration(ttl) for ttl in group.ttls()]
        exhaustive = is_small(subject) and len(depths) <= FEW_PLACES
        return cls(sorted(depths, key=depths.__getitem__), ttls, rules.max_marks, exhaustive)

    def policies(self) -> Iterator[Policy]:
        """At least every set of scopes and pair of places, under each order of TTLs that pays."""
        for size in range(1, min(len(self.ordered), self.most_marks) + 1):
            for places in combinations(self.ordered, size):
                if self.exhaustive or size <= 2 or all(isinstance(place, str) for place in places):
                    yield from self._timed(places)

    def near(self, policy: Policy) -> Iterator[Policy]:
        """Policies with one mark more, fewer or elsewhere, or with other TTLs."""
        held = {point.place for point in policy.breakpoints} & set(self.ordered)
        for dropped in (None, *(place for place in self.ordered if place in held)):
            for added in (None, *(place for place in self.ordered if place not in held)):
                places = tuple(p for p in self.ordered if p in (held | {added}) - {dropped})
                if held and 0 < len(places) <= self.most_marks:
                    yield from self._timed(places)

    def _timed(self, places: tuple[Place, ...]) -> Iterator[Policy]:
        # A short mark ahead of a long one is refused, or else billed as long.
        for long_marks in range(len(places) + 1 if len(self.ttls) > 1 else 1):
            ttls = [self.ttls[index < long_marks] for index in range(len(places))]
            yield Policy("marks", tuple(map(Breakpoint, places, ttls)))


def is_small(subject: Subject) -> bool:
    """A replay takes a few milliseconds, so the search can afford hundreds."""
    return len(subject) <= FEW_ROUNDS and len(subject.prompts.blocks) <= FEW_BLOCKS


def _depth(subject: Subject, block: Ints) -> float:
    return float(np.median(subject.tree.tokens[subject.blocks.paths.node_of_block[block]]))


def _block_depths(subject: Subject, rules: MarkRules) -> Mapping[Place, float]:
    """The positions, from either end, at which prompts most often part from earlier ones."""
    prefixes, seen = subject.blocks, subject.blocks.paths.seen_tokens.astype(np.int64)
    markable = prefixes.markable
    rounds = np.flatnonzero(seen > 0)
    block = prefixes.last_within(rounds, seen[rounds])
    inside = block != UNKNOWN
    for level in Level:
        inside &= block != prefixes.last_block(level, Flag.MARKABLE)[rounds]
    rounds, block = rounds[inside], block[inside]
    before = np.searchsorted(markable, block, "right")
    from_start = before - np.searchsorted(markable, prefixes.first[rounds])
    from_end = before - np.searchsorted(markable, prefixes.end[rounds])
    few = is_small(subject)
    # A mark on the conversation already finds the previous turn, if it is within the lookback.
    served = (seen[rounds] == subject.tokens[subject.previous[rounds]]) & (
        -from_end < rules.lookback
    )
    at_stake = seen[rounds] * (few | ~served | (subject.previous[rounds] == UNKNOWN))
    most, least = BLOCK_PLACES[few], LEAST_SHARE[few] * seen.sum()
    found: dict[int, tuple[float, float]] = {}
    for positions in (from_start, from_end):
        values, index = np.unique(positions, return_inverse=True)
        weights = np.bincount(index, at_stake)
        for best in np.argsort(-weights, kind="stable")[:most]:
            if values[best] and weights[best] >= least:
                found[int(values[best])] = weights[best], _depth(subject, block[index == best])
    heaviest = sorted(found, key=lambda place: -found[place][0])[:most]
    return {place: found[place][1] for place in heaviest}
