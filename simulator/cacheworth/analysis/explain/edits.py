"""Changed prefixes among rounds that have blocks. Arrays have one entry for each aligned pair."""

from functools import cached_property, lru_cache
from typing import Final

import numpy as np
import pandas as pd

from cacheworth.adapters.parts import Part
from cacheworth.analysis.explain.causes import CAUSES, MEANINGS, Cause, Changes, Finding
from cacheworth.analysis.explain.counted import COMPACTED_SHARE, conversation_predecessors
from cacheworth.analysis.explain.pairs import LONG_BLOCK_TOKENS, RESENT_TURN_BLOCKS, most_similar
from cacheworth.analysis.explain.texts import ALIKE, Difference, Pattern, difference
from cacheworth.analysis.replay import Subject
from cacheworth.analysis.replay.routes import Route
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
        self._named: Bools = predecessor[pairs.ours] != UNKNOWN
        self._extends: Bools = prefixes.paths.extends[pairs.ours] != UNKNOWN
        self._seen = prefixes.paths.seen_tokens[pairs.ours]
        self._switched: Bools = subject.cache_of[self.rounds] != subject.cache_of[self.against]
        self._differs: Bools = pairs.diverges < np.minimum(pairs.length, pairs.their_length)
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
        self.cause = self._causes()
        self.held = self._held()
        self.lost = np.maximum(self.held - self._seen, 0) * (self._differs | self._switched)

    def record(self, changes: Changes) -> None:
        changed = np.flatnonzero(self.lost)
        for key, places in members(self.difference[changed] * len(CAUSES) + self.cause[changed]):
            chosen, cause = changed[places], CAUSES[key % len(CAUSES)]
            pattern, where, _, quote = self.differences[key // len(CAUSES)]
            finding = Finding(str(pattern), where, quote)
            if cause == Cause.MODEL:
                finding = Finding(MEANINGS[cause])
            elif cause == Cause.COMPACTION:
                finding = Finding(MEANINGS[cause], where)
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
        instructions = prefixes.blocks["level"][pairs.block] != Level.CONVERSATION
        related = np.maximum(
            pairs.through_last(kept | instructions), pairs.their_length * self._resent
        )
        blocks = np.where(self._continues, related, self._in_common(kept))
        held = prefixes.tree.tokens[prefixes.paths.node_of_block[pairs.first + blocks - 1]]
        held = np.where(
            self._rewritten | self._compacted, np.iinfo(np.int32).max, held * (blocks > 0)
        )
        whole = np.minimum(subject.tokens[self.rounds], subject.tokens[self.against])
        return np.asarray(np.minimum(held, whole), np.int64)

    def _in_common(self, kept: Bools) -> Ints:
        """The blocks that rounds of different conversations would share but for the change."""
        pairs, tokens = self.pairs, self.subject.tokens
        worth = np.where(kept, pairs.tokens, -_NEW_TOKEN_WEIGHT * pairs.tokens)
        worth[pairs.index < pairs.diverges[pairs.owner]] = 0
        blocks = np.maximum(pairs.through_best(worth), pairs.diverges)
        outweighs = pairs.total(worth * (pairs.index < blocks[pairs.owner])) >= 0
        # One document that turns up in another place is a coincidence.
        moved = self._moved & np.isin(self.cause, [Cause.SYSTEM.code, Cause.HISTORY.code])
        chance = moved & (2 * pairs.recurring <= tokens[self.against] - self._seen)
        return np.asarray(blocks * (outweighs & ~chance & ~self._extends))

    @cached_property
    def _resent(self) -> Bools:
        """The earlier round's last message is there in another form, and a turn follows it."""
        pairs = self.pairs
        last = (self.level == Level.CONVERSATION) & (self._later_messages == 0)
        return np.asarray(
            self._differs & last & (pairs.length - pairs.their_length >= RESENT_TURN_BLOCKS - 1)
        )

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
        carries = (carried > 0) & (carried < pairs.length) & (2 * repeated > said)
        has_history = blocks["flags"][self.block - 1] & Flag.STEP > 0
        has_history &= spoken[self.block - 1] & (pairs.diverges > 0)
        return np.asarray(self._named | carries | (self._resent & has_history))

    @cached_property
    def _later_messages(self) -> Ints:
        """The earlier round's whole blocks after the one that differs."""
        prefixes, pairs = self.subject.blocks, self.pairs
        node, position = prefixes.paths.node_of_block, prefixes.tree.position
        last = pairs.their_first + pairs.their_length - 1
        unfinished = prefixes.blocks["flags"][last] & Flag.PARTIAL > 0
        later = position[node[last]] - position[node[self.their_block]] - unfinished
        return np.asarray(later - (self._theirs["flags"] & Flag.STEP == 0))

    @cached_property
    def _dropped_turns(self) -> Bools:
        """A named conversation has given up more than its last message."""
        in_history = self._named & self._differs & (self.level == Level.CONVERSATION)
        return np.asarray(in_history & (self._later_messages > 0))

    @cached_property
    def _rewritten(self) -> Bools:
        """Nothing recurs after the change, as in a trace whose hashes cover the whole prefix."""
        return np.asarray(self._dropped_turns & (self.pairs.recurring == 0) & ~self._extends)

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
    def _moved(self) -> Bools:
        """The first block that differs is one that the earlier round has elsewhere."""
        return np.asarray(self._differs & self.pairs.matched[self.pairs.at(self.pairs.diverges)])

    @cached_property
    def _next_recurs(self) -> Bools:
        return self.pairs.matched[self.pairs.at(self.pairs.diverges + 1)]

    @cached_property
    def _swapped(self) -> Bools:
        same_level = self._ours["level"] == self._theirs["level"]
        return np.asarray(self._differs & ~self._moved & same_level)

    @cached_property
    def _varying_line(self) -> Bools:
        """A short block of the system prompt differs, and a good deal after it does not."""
        pairs, size = self.pairs, np.maximum(self._ours["tokens"], self._theirs["tokens"])
        short = self._swapped & (self.level == Level.SYSTEM) & (size < LONG_BLOCK_TOKENS)
        return np.asarray(short & self._next_recurs & (pairs.recurring >= LONG_BLOCK_TOKENS))

    @cached_property
    def _reordered_tools(self) -> Bools:
        blocks, rows = self.subject.blocks.blocks, self.subject.rows
        in_tools: Bools = self._differs & (self.level == Level.TOOLS)
        if not in_tools.any():
            return in_tools
        tool_set = self.subject.prompts.sum(blocks["digest"] * (blocks["level"] == Level.TOOLS))
        return np.asarray(in_tools & (tool_set[rows[self.rounds]] == tool_set[rows[self.against]]))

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
        recurs = pairs.recurring > 0
        end = subject.recorded.cached_end[self.rounds]
        # What follows the last mark is meant to vary.
        marked = (end == UNKNOWN) | (end > self._seen)
        long_text = (self._ours["tokens"] >= LONG_BLOCK_TOKENS) & self._alike_in_size & marked
        telling = (self.level != Level.CONVERSATION) | recurs | long_text
        telling |= self._dropped_turns | self._resent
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
        if found.pattern == Pattern.OTHER and self._varying_line[place]:
            return found._replace(pattern=Pattern.EDIT, span=1)
        return found

    def _read_parts(self, round_number: int) -> list[Part]:
        subject = self.subject
        route: Route = subject.sources[subject.route_of[round_number]]
        body = np.asarray(subject.trace.bodies)[subject.rows[round_number]]
        return route.adapter.parts(body, route.model)

    def _compare_digests(self) -> None:
        """Without text, all that shows is where the difference lies."""
        places = np.flatnonzero(self.difference == UNKNOWN)
        replaced = self._varying_line | self._replaced()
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
        swapped, instructions = (
            self._swapped & self._alike_in_size,
            self.level != Level.CONVERSATION,
        )
        following = prefixes.blocks["level"][pairs.block[pairs.at(pairs.diverges + 1)]]
        alone = self._next_recurs | (following != self.level)
        in_conversation: Bools = swapped & self._continues & alone
        # What follows the first block of a system prompt is more often a document.
        opens = (pairs.diverges == 0) | (prefixes.blocks["level"][self.block - 1] != Level.SYSTEM)
        open_question = swapped & instructions & opens & ~subject.has_body[self.rounds]
        if not (open_question := open_question & ~self._continues).any():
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
        return np.asarray(in_conversation | (open_question & settled))
