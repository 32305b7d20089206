"""Changed prefixes among rounds that have blocks. Arrays have one entry for each aligned pair."""

from functools import cached_property, lru_cache
from typing import Final

import numpy as np
import pandas as pd

from cacheworth.adapters.parts import Part
from cacheworth.analysis.explain.causes import CAUSES, Cause, Changes, Finding
from cacheworth.analysis.explain.counted import COMPACTED_SHARE, conversation_predecessors
from cacheworth.analysis.explain.pairs import LONG_BLOCK_TOKENS, most_similar
from cacheworth.analysis.explain.texts import ALIKE, Difference, Pattern, difference
from cacheworth.analysis.replay import Subject
from cacheworth.model.arrays import UNKNOWN, Bools, Ints, members
from cacheworth.model.prompts import Flag, Level

FEWEST_READ: Final = 300
READ_SHARE: Final = 0.01
"""So many pairs of bodies are read, or this share of the rounds if that is more."""
_NEW_TOKEN_WEIGHT: Final = 3
"""Between unrelated rounds, what recurs must outweigh the new content before it so many times."""


class BlockChanges:
    def __init__(self, subject: Subject, quote: bool = False) -> None:
        self.subject, self._quote = subject, quote
        prefixes, blocks = subject.blocks, subject.blocks.blocks
        predecessor = conversation_predecessors(subject, prefixes.rounds)
        self.pairs = pairs = most_similar(subject, predecessor)
        self.rounds, self.against = prefixes.rounds[pairs.ours], prefixes.rounds[pairs.theirs]
        self._named = predecessor[pairs.ours] != UNKNOWN
        self._extends = prefixes.paths.extends[pairs.ours] != UNKNOWN
        self._seen = prefixes.paths.seen_tokens[pairs.ours]
        self._switched = subject.cache_of[self.rounds] != subject.cache_of[self.against]
        self._differs = pairs.diverges < np.minimum(pairs.length, pairs.their_length)
        self.block = pairs.first + np.minimum(pairs.diverges, pairs.length - 1)
        self.their_block = pairs.their_first + np.minimum(pairs.diverges, pairs.their_length - 1)
        self._ours, self._theirs = blocks[self.block], blocks[self.their_block]
        self.level = np.minimum(self._ours["level"], self._theirs["level"]).astype(np.int64)
        self._parts = lru_cache(4)(self._read_parts)

        self.differences: list[Difference] = []
        self.difference = np.full(len(self.rounds), UNKNOWN)
        self._compare_bodies()
        self._compare_digests()
        self.span = np.array([each.span for each in self.differences], np.int64)[self.difference]
        self.held = self._held()
        self.cause = self._causes()
        self.lost = np.maximum(self.held - self._seen, 0) * (self._differs | self._switched)

    def record(self, changes: Changes) -> None:
        changed = np.flatnonzero(self.lost)
        for key, places in members(self.difference[changed] * len(CAUSES) + self.cause[changed]):
            chosen, cause = changed[places], CAUSES[key % len(CAUSES)]
            pattern, where, _, quote = self.differences[key // len(CAUSES)]
            finding = Finding(str(pattern), where, quote)
            if cause == Cause.MODEL:
                finding = Finding("each model has its own cache")
            held = self.held[chosen]
            changes.record(self.rounds[chosen], cause, held, self.against[chosen], finding)

    def _causes(self) -> Ints:
        settings = np.zeros(len(self.rounds), np.bool_)
        for block in (self._ours, self._theirs):
            settings |= (block["flags"] & Flag.SETTINGS > 0) & (block["level"] == self.level)
        cases = {
            Cause.MODEL: self._switched,
            Cause.SETTINGS: settings,
            Cause.TOOLS: self.level == Level.TOOLS,
            Cause.SYSTEM: self.level == Level.SYSTEM,
            Cause.COMPACTION: self._compacted,
        }
        return np.select(list(cases.values()), [cause.code for cause in cases], Cause.HISTORY.code)

    def _held(self) -> Ints:
        """The tokens of each round up to the end of what it repeats."""
        pairs, subject, prefixes = self.pairs, self.subject, self.subject.blocks
        kept = pairs.matched | (pairs.index < (pairs.diverges + self.span)[pairs.owner])
        worth = np.where(kept, pairs.tokens, -_NEW_TOKEN_WEIGHT * pairs.tokens)
        worth[pairs.index < pairs.diverges[pairs.owner]] = 0
        unrelated = np.maximum(pairs.through_best(worth), pairs.diverges)
        unrelated *= pairs.total(worth * (pairs.index < unrelated[pairs.owner])) >= 0
        instructions = prefixes.blocks["level"][pairs.block] != Level.CONVERSATION
        related = pairs.through_last(kept | instructions)
        blocks = np.where(self._continues, related, unrelated * ~self._extends)
        held = prefixes.tree.tokens[prefixes.paths.node_of_block[pairs.first + blocks - 1]]
        held = np.where(
            self._rewritten | self._compacted, np.iinfo(np.int32).max, held * (blocks > 0)
        )
        whole = np.minimum(subject.tokens[self.rounds], subject.tokens[self.against])
        return np.asarray(np.minimum(held, whole), np.int64)

    @cached_property
    def _continues(self) -> Bools:
        """The two are turns of one conversation, by its name or by what the later one carries."""
        if self._named.all():
            return self._named
        pairs, blocks = self.pairs, self.subject.blocks.blocks
        their_last = blocks["digest"][pairs.their_first + pairs.their_length - 1]
        carried = pairs.through_last(pairs.digest == their_last[pairs.owner])
        spoken = blocks["level"] == Level.CONVERSATION
        said = self.subject.prompts.sum(blocks["tokens"] * spoken)[self.subject.rows[self.against]]
        repeated = pairs.total(pairs.tokens * (pairs.matched & spoken[pairs.block]))
        return self._named | ((carried > 0) & (carried < pairs.length) & (2 * repeated > said))

    @cached_property
    def _dropped_turns(self) -> Bools:
        """A named conversation has given up more than its last message."""
        prefixes, pairs = self.subject.blocks, self.pairs
        node, position = prefixes.paths.node_of_block, prefixes.tree.position
        last = pairs.their_first + pairs.their_length - 1
        unfinished = prefixes.blocks["flags"][last] & Flag.PARTIAL > 0
        later = position[node[last]] - position[node[self.their_block]] - unfinished
        later -= self._theirs["flags"] & Flag.STEP == 0
        return self._named & self._differs & (self.level == Level.CONVERSATION) & (later > 0)

    @cached_property
    def _rewritten(self) -> Bools:
        """Nothing recurs after the change, as in a trace whose hashes cover the whole prefix."""
        nothing_recurs = self.pairs.through_last(self.pairs.matched) <= self.pairs.diverges
        return self._dropped_turns & nothing_recurs & ~self._extends

    @cached_property
    def _compacted(self) -> Bools:
        subject = self.subject
        cut = subject.tokens[self.rounds] < subject.tokens[self.against] * COMPACTED_SHARE
        stated = subject.trace.flags("compacted")[subject.rows[self.rounds]]
        return (self._named & stated) | (self._dropped_turns & cut)

    @cached_property
    def _alike_in_size(self) -> Bools:
        ours, theirs = self._ours["tokens"], self._theirs["tokens"]
        alike = np.minimum(ours, theirs) >= ALIKE * np.maximum(ours, theirs) - 2
        return np.asarray(alike & (self._ours["level"] == self._theirs["level"]))

    @cached_property
    def _reordered_tools(self) -> Bools:
        blocks, rows = self.subject.blocks.blocks, self.subject.rows
        if not (in_tools := self._differs & (self.level == Level.TOOLS)).any():
            return in_tools
        tool_set = self.subject.prompts.sum(blocks["digest"] * (blocks["level"] == Level.TOOLS))
        return in_tools & (tool_set[rows[self.rounds]] == tool_set[rows[self.against]])

    def _compare_bodies(self) -> None:
        """Read a sample of each kind of difference. Where it agrees, it speaks for the rest."""
        subject, pairs = self.subject, self.pairs
        places = np.flatnonzero(self._worth_reading())
        traits = (subject.route_of[self.rounds], self.level, pairs.diverges, self._alike_in_size)
        columns = [trait[places] for trait in (*traits, self._reordered_tools)]
        kind = pd.MultiIndex.from_arrays(columns).factorize()[0] if len(places) else places
        # An irrational stride spreads each kind's sample over the whole trace.
        spread = np.argsort(np.arange(len(places)) * (5**0.5 - 1) / 2 % 1)
        places, kind = places[spread], kind[spread]
        turn = pd.Series(kind).groupby(kind).cumcount().to_numpy()
        order = np.lexsort((-np.bincount(kind)[kind], turn))
        read = order[: max(FEWEST_READ, int(len(subject) * READ_SHARE))]
        numbers: dict[Difference, int] = {}
        for place in np.sort(places[read]).tolist():
            if found := self._difference_of(place):
                self.difference[place] = numbers.setdefault(found, len(numbers))
        self.differences = list(numbers)
        for _, chosen in members(kind):
            known = self.difference[places[chosen]]
            sample = [self.differences[n] for n in np.unique(known[known != UNKNOWN])]
            if len({(each.pattern, each.where) for each in sample}) == 1:
                self.difference[places[chosen[known == UNKNOWN]]] = len(self.differences)
                self.differences.append(max(sample, key=lambda d: d.span)._replace(quote=None))

    def _worth_reading(self) -> Bools:
        subject, pairs = self.subject, self.pairs
        recurs = pairs.through_last(pairs.matched) > pairs.diverges
        end = subject.recorded.cached_end[self.rounds]
        # What follows the last mark is meant to vary.
        marked = (end == UNKNOWN) | (end > self._seen)
        long_text = (self._ours["tokens"] >= LONG_BLOCK_TOKENS) & self._alike_in_size & marked
        telling = (self.level != Level.CONVERSATION) | recurs | long_text | self._dropped_turns
        has_bodies = subject.has_body[self.rounds] & subject.has_body[self.against]
        return np.asarray(self._differs & has_bodies & telling & ~self._switched)

    def _difference_of(self, place: int) -> Difference | None:
        ours, theirs = self._parts(int(self.rounds[place])), self._parts(int(self.against[place]))
        # Blocks may come from segments beside the body, or from a body that options rewrote.
        if (len(ours), len(theirs)) != (self.pairs.length[place], self.pairs.their_length[place]):
            return None
        found = difference(ours, theirs, int(self.pairs.diverges[place]), self._quote)
        if self._reordered_tools[place]:
            return found._replace(pattern=Pattern.TOOL_ORDER, where="tools", span=0)
        return found

    def _read_parts(self, round_number: int) -> list[Part]:
        subject = self.subject
        route = subject.sources[subject.route_of[round_number]]
        body = np.asarray(subject.trace.bodies)[subject.rows[round_number]]
        return route.adapter.parts(body, route.model)

    def _compare_digests(self) -> None:
        """Without text, all that shows is where the difference lies."""
        places = np.flatnonzero(self.difference == UNKNOWN)
        replaced = self._replaced()
        shape = np.select([self._reordered_tools, replaced], [2, 1])
        keys = ((self.pairs.diverges * len(Level) + self.level) * 3 + shape)[places]
        codes, distinct = pd.factorize(keys)
        self.difference[places] = len(self.differences) + codes
        for key in distinct.tolist():
            index, level = divmod(key // 3, len(Level))
            pattern = (Pattern.OTHER, Pattern.EDIT, Pattern.TOOL_ORDER)[key % 3]
            where = f"block {index + 1} ({Level(level).name.lower()})"
            if pattern == Pattern.TOOL_ORDER:
                where = "tools"
            self.differences.append(Difference(pattern, where, int(pattern == Pattern.EDIT)))

    def _replaced(self) -> Bools:
        """Where a block has taken the place of one of its size for good.

        Documents or tenants that take turns at one place come back; an edited prompt does not.
        """
        subject, pairs, prefixes = self.subject, self.pairs, self.subject.blocks
        moved = pairs.total(pairs.matched & (pairs.index == pairs.diverges[pairs.owner])) > 0
        swapped = self._differs & self._alike_in_size & ~moved
        rest_recurs = pairs.through_last(pairs.matched) > pairs.diverges + 1
        instructions = self.level != Level.CONVERSATION
        in_conversation = swapped & self._continues & (instructions | rest_recurs)
        open_question = swapped & instructions & ~self._continues & ~subject.has_body[self.rounds]
        if not open_question.any():
            return in_conversation
        node = prefixes.paths.node_of_block
        last_sent = np.zeros(len(prefixes.tree.parent), np.int64)
        block = np.flatnonzero((prefixes.blocks["level"] != Level.CONVERSATION) & (node >= 0))
        owner = np.searchsorted(subject.prompts.offsets, block, "right") - 1
        round_of = np.zeros(len(subject.trace), np.int64)
        round_of[subject.rows] = np.arange(len(subject))
        np.maximum.at(last_sent, node[block], round_of[owner])
        returns = last_sent[node[self.their_block]] > self.rounds
        fork = prefixes.tree.parent[node[self.their_block]] + 1
        settled = np.bincount(fork, returns & open_question)[fork] == 0
        return in_conversation | (open_question & settled)
