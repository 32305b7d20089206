"""The two halves of a trace's prefix tree: from blocks where there are any, else from counts."""

from __future__ import annotations

from functools import cache, cached_property
from typing import TYPE_CHECKING, Final

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cacheworth.analysis.replay.beliefs import Doubt, Uncertain, UsageBeliefs
from cacheworth.analysis.replay.origins import Origins
from cacheworth.engine.inference import Counts, Inference
from cacheworth.engine.tree import Requests, TreeBuilder
from cacheworth.engine.values import NO_NODE, Int32s, Marks, Rounds, Tree
from cacheworth.model.arrays import UNKNOWN, Bools, Floats, Ints
from cacheworth.model.notes import Assumption
from cacheworth.model.prompts import Flag, Level
from cacheworth.model.trace import numbered

if TYPE_CHECKING:
    from cacheworth.analysis.replay.subject import Subject

AGENTS: Final = ("main", "subagent")
ESTIMATE_TOLERANCE: Final = 1.1
"""A read this far beyond the estimate of what was sent before is still explained by it."""
SHARED_PREFIX_SHARE: Final = 0.7
"""A client's usual shared prefix is taken to be at most this share of a conversation's prompts."""


class BlockPrefixes:
    """Arrays have one entry for each of `rounds`."""

    def __init__(self, subject: Subject) -> None:
        self.rounds = np.flatnonzero(subject.has_blocks)
        self.place = np.cumsum(subject.has_blocks) - 1
        """For each of the subject's rounds that is among `rounds`, where."""
        rows, prompts = subject.rows[self.rounds], subject.prompts
        self.blocks = prompts.blocks
        self._flags = self.blocks["flags"].copy()  # Scanning is far quicker without the stride.
        self.first, self.end = prompts.offsets[rows], prompts.offsets[rows + 1]
        self.last_block = cache(self._last_block)
        total, recorded_end = subject.tokens[self.rounds], subject.recorded.cached_end[self.rounds]
        self._read = subject.recorded.read[self.rounds]
        self._estimated = self.last_where(self._flags & Flag.ESTIMATED.value > 0) != UNKNOWN
        # The counters tell how long the prefix at the last mark really is.
        anchor = np.full(len(rows), UNKNOWN)
        if (shown := (recorded_end != UNKNOWN) & self._estimated).any():
            anchor[shown] = self.last_where(self.blocks["mark"] > 0)[shown]
        self.unanchored = self.rounds[self._estimated & (anchor == UNKNOWN)]
        """The subject's rounds whose marks stand at estimated sizes."""
        builder = TreeBuilder()
        scope = subject.scope[self.rounds]
        self.paths = builder.add(
            prompts, Requests(self.first, self.end, scope, total, anchor, recorded_end)
        )
        self.tree = builder.tree
        if (total == UNKNOWN).any():
            total = np.where(total == UNKNOWN, prompts.sum(self.blocks["tokens"])[rows], total)
        self.tokens = total

    def last_where(self, holds: Bools) -> Ints:
        """Each round's last block for which something holds, or `UNKNOWN`."""
        # Runs of such blocks are far fewer than the blocks.
        edges = np.flatnonzero(np.diff(holds, prepend=False, append=False))
        starts, ends = edges[::2], np.append(edges[1::2], 0)
        last = np.minimum(ends[np.searchsorted(starts, self.end) - 1], self.end) - 1
        return np.where(last >= self.first, last, UNKNOWN)

    def last_within(self, places: Ints, tokens: Ints) -> Ints:
        """For some rounds the last block whose prefix holds at most `tokens`, or `UNKNOWN`."""
        low, high = (
            self.first[places] - 1,
            self.last_block(Level.CONVERSATION, Flag.MARKABLE)[places],
        )
        while (searching := low < high).any():
            middle = (low + high + 1) // 2
            fits = self.tree.tokens[self.paths.node_of_block[middle]] <= tokens
            low = np.where(searching & fits, middle, low)
            high = np.where(searching & ~fits, middle - 1, high)
        return np.where(low >= self.first[places], low, UNKNOWN)

    @cached_property
    def markable(self) -> Ints:
        return np.flatnonzero(self._whole_with(Flag.MARKABLE))

    @cached_property
    def marked(self) -> tuple[Ints, Ints]:
        """The blocks that the trace marks, and the subject's round that owns each."""
        block = np.flatnonzero((self.blocks["mark"] != 0) & (self.paths.node_of_block != NO_NODE))
        by_first = np.argsort(self.first)
        owner = by_first[np.searchsorted(self.first[by_first], block, "right") - 1]
        return block, self.rounds[owner]

    def _last_block(self, level: Level, flags: Flag) -> Ints:
        """Where a mark for a level goes. A conversation's covers the whole prompt."""
        holds = self._whole_with(flags)
        if level != Level.CONVERSATION:
            holds &= self._levels == level.value
        return self.last_where(holds)

    def _whole_with(self, flags: Flag) -> Bools:
        holds: Bools = self._flags & (flags | Flag.PARTIAL).value == flags.value
        return holds

    @cached_property
    def _levels(self) -> NDArray[np.int8]:
        return self.blocks["level"].copy()

    def limit(self, rounds: Rounds) -> None:
        explained = self.paths.seen_tokens * np.where(self._estimated, ESTIMATE_TOLERANCE, 1)
        rounds.outside[self.rounds] = np.where(self._read > explained, self._read, 0)

    def assumptions(self) -> list[Assumption]:
        if not self._estimated.any():
            return []
        value = f"estimated for {self._estimated.sum():,} bodies, scaled to any reported total"
        return [Assumption(Uncertain.TOKENS, value, "no tokenizer is run", "count_tokens")]


class CountedPrefixes:
    """Arrays have one entry for each of `rounds`."""

    def __init__(self, subject: Subject) -> None:
        self.rounds = rounds = np.flatnonzero(~subject.has_blocks)
        self.place = np.cumsum(~subject.has_blocks) - 1
        self.first_node = len(subject.blocks.tree.parent)
        trace, rows, recorded = subject.trace, subject.rows[rounds], subject.recorded
        codes, names = trace.labels("client")
        profiled = [name for name in names if name in subject.known.clients]
        self.clients = [subject.known.clients[name] for name in profiled]
        index = [profiled.index(name) if name in profiled else UNKNOWN for name in names]
        self.client_of = np.array([*index, UNKNOWN])[codes[rows]]

        thread, prompt = subject.thread[rounds], subject.tokens[rounds]
        start = subject.timing.start[rounds]
        self.subagent = trace.equals("agent", "subagent")[rows]
        sizes = [client.shared_prefix_tokens for client in self.clients]
        table = np.array([[size.get(agent, 0) for agent in AGENTS] for size in [*sizes, {}]])
        usual = np.minimum(table[self.client_of, self.subagent * 1], prompt * SHARED_PREFIX_SHARE)
        chained, stated = ~trace.holds("conversation")[rows], self._stated_previous(subject)
        counts = Counts(
            start=start,
            ready=subject.timing.ready(subject.first_token_seconds(), np.empty(0, np.int64))[
                rounds
            ],
            prompt=prompt,
            read=recorded.read[rounds],
            cached_end=recorded.cached_end[rounds],
            ttl=recorded.ttl[rounds],
            head_ttl=recorded.head_ttl[rounds],
            thread=thread,
            chained=chained & (stated == UNKNOWN),
            family=self._families(subject, thread),
            stated_previous=stated,
            compacted=trace.flags("compacted")[rows],
            trim=self._per_client("trim"),
            shared_prefix=self._given_prefix(subject),
            usual_prefix=usual.astype(np.int64),
        )
        self.inference = Inference(counts)
        self.beliefs = UsageBeliefs(
            self.inference,
            self.client_of,
            self.clients,
            chained,
            subject.scope[rounds],
            subject.scenario,
        )
        head = counts.head_ttl
        if head.any():
            head = np.array(pd.Series(head).groupby(counts.family).cummax(), np.float64)
        self.longest_ttl = recorded.ttl.copy()
        """For each of the subject's rounds, the longest TTL that may have served it."""
        self.longest_ttl[rounds] = np.maximum(counts.ttl, head * (self.client_of == UNKNOWN))
        self.shared_node = (self.first_node + len(rounds) + counts.family).astype(np.int32)

    @cached_property
    def origins(self) -> Origins:
        ttl = self.longest_ttl[self.rounds]
        return Origins.of(self.inference, self.rounds, ttl, self.client_of == UNKNOWN)

    def limit(self, rounds: Rounds, doubt: Doubt | None) -> None:
        limits = self.inference.limits(self.beliefs.at(doubt))
        for name, values in limits._asdict().items():
            getattr(rounds, name)[self.rounds] = values
        rounds.shared_node[self.rounds] = self.shared_node
        # Counters show whether an entry was still there; only without them is it a guess.
        unseen = self.inference.counts.read == UNKNOWN
        rounds.grace[self.rounds] = self._per_client("grace") * unseen

    def without_shared_mark(self, rounds: Rounds, marks: Marks, doubt: Doubt | None) -> Rounds:
        """A changed history takes the shared prefix with it, unless that has a mark of its own."""
        bare = np.zeros(len(rounds.cap), np.bool_)
        bare[marks.round] = True
        bare[marks.round[marks.node == rounds.shared_node[marks.round]]] = False
        if not (bare := bare[self.rounds]).any():
            return rounds
        cap, changed = rounds.cap.copy(), (1 - self.beliefs.at(doubt).intact) * bare
        cap[self.rounds] -= np.rint(changed * rounds.shared_tokens[self.rounds]).astype(np.int32)
        return rounds._replace(cap=cap.clip(0))

    def _per_client(self, name: str) -> Floats:
        values: Floats = np.array([*(getattr(client, name) for client in self.clients), 0.0])
        return values.take(self.client_of)

    def _families(self, subject: Subject, thread: Ints) -> Ints:
        """Conversations of one app and agent share a prefix; each stays where it began."""
        family = subject.group("client", "app", "agent")[self.rounds]
        of_thread = np.zeros(thread.max(initial=-1) + 1, np.int64)
        of_thread[thread[::-1]] = family[::-1]
        resource = subject.group("cache_resource")[self.rounds]
        return numbered(of_thread[thread] * (resource.max(initial=0) + 1) + resource)

    def _stated_previous(self, subject: Subject) -> Ints:
        frame, rows = subject.trace.frame, subject.rows[self.rounds]
        if not {"previous_id", "request_id"} <= set(frame):
            return np.full(len(rows), UNKNOWN)
        ids = pd.concat([frame["request_id"].take(rows), frame["previous_id"].take(rows)])
        own, previous = np.split(pd.factorize(ids)[0], 2)
        round_of = np.full(2 * len(rows) + 1, UNKNOWN)
        round_of[own] = np.arange(len(rows))
        return np.where(previous == UNKNOWN, UNKNOWN, round_of[previous])

    def _given_prefix(self, subject: Subject) -> Ints:
        """The scenario's figure, or the size of the cache resource that a round read."""
        given = subject.scenario.shared_prefix_tokens
        uses_resource = subject.on_resource[self.rounds]
        read = subject.recorded.read[self.rounds]
        return np.where(uses_resource & (read > 0), read, UNKNOWN if given is None else given)


def joined(blocks: BlockPrefixes, counted: CountedPrefixes) -> tuple[Tree, Int32s, Ints]:
    """One tree, each round's leaf, and the round that it continues (or `UNKNOWN`)."""
    size = len(blocks.rounds) + len(counted.rounds)
    leaf, previous = np.empty(size, np.int32), np.empty(size, np.int64)
    inference = counted.inference
    leaf[blocks.rounds] = blocks.paths.leaf
    leaf[counted.rounds] = counted.first_node + np.arange(len(counted.rounds))
    previous[blocks.rounds] = np.append(blocks.rounds, UNKNOWN)[blocks.paths.extends]
    continued = np.where(inference.continues, inference.previous, UNKNOWN)
    previous[counted.rounds] = np.append(counted.rounds, UNKNOWN)[continued]
    if not len(counted.rounds):
        return blocks.tree, leaf, previous
    inferred = inference.tree()
    inferred = inferred._replace(
        parent=inferred.parent + counted.first_node * (inferred.parent != NO_NODE).astype(np.int32),
        creator=counted.rounds[inferred.creator].astype(np.int32),
    )
    given = blocks.tree._replace(creator=blocks.rounds[blocks.tree.creator].astype(np.int32))
    return Tree._make(map(np.concatenate, zip(given, inferred, strict=True))), leaf, previous
