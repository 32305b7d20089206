"""Changed prefixes, as far as counts and a log's other columns show them."""

from typing import Final

import numpy as np
import pandas as pd

from cacheworth.analysis.explain.causes import MEANINGS, Cause, Changes, Finding
from cacheworth.analysis.replay import Subject
from cacheworth.engine.inference import round_before
from cacheworth.model.arrays import UNKNOWN, Bools, Ints
from cacheworth.model.notes import Assumption

COMPACTED_SHARE: Final = 0.7
"""A prompt cut to less than this share of the one before was compacted."""
_SHRINKING_SHARE: Final = 0.25
"""Unrelated prompts shrink half the time; a conversation's do so far less often."""


def conversation_predecessors(subject: Subject, rounds: Ints) -> Ints:
    """For some rounds the place among them of their conversation's last one, on any model."""
    rows, trace = subject.rows[rounds], subject.trace
    before = round_before(subject.logged.groups("scope", "conversation")[0][rows])
    codes, names = trace.labels("conversation")
    # A reader names requests after their file where the log does not say which belong together.
    named = np.append(~pd.Index(names).isin(trace.labels("source_file")[1]), False)[codes]
    return np.where((named | trace.flags("compacted"))[rows], before, UNKNOWN)


class CountedChanges:
    """Arrays have one entry for each round that has no blocks."""

    def __init__(self, subject: Subject, changes: Changes) -> None:
        self._subject, self._changes = subject, changes
        self._rounds = subject.counted.rounds
        self._rows = subject.rows[self._rounds]
        self._inference = inference = subject.counted.inference
        counts = inference.counts
        self._end = np.where(counts.cached_end == UNKNOWN, counts.prompt, counts.cached_end)
        self._before = conversation_predecessors(subject, self._rounds)

    def record(self) -> None:
        self._model_switches()
        self._compactions()
        self._breaks()
        expired = self._inference.expired & self._inference.grew
        self._note(expired, Cause.HISTORY, "assumed for a share of the prompts that come back late")

    def assumptions(self) -> list[Assumption]:
        broken = (self._changes.cause[self._rounds] != UNKNOWN) & ~self._inference.expired
        if not broken.any():
            return []
        value = f"{broken.sum():,} prompts would otherwise have repeated all of the one before"
        return [Assumption("changed prefixes", value, "counts do not show what changed")]

    def _model_switches(self) -> None:
        before, prompt = self._before, self._inference.counts.prompt
        cache = self._subject.cache_of[self._rounds]
        switched = (before != UNKNOWN) & (cache != cache[before])
        carried = prompt >= prompt[before] * COMPACTED_SHARE
        self._note(switched & carried, Cause.MODEL, MEANINGS[Cause.MODEL], before)

    def _compactions(self) -> None:
        inference, counts = self._inference, self._inference.counts
        compacted = counts.compacted
        if "compacted" not in self._subject.trace.frame:
            cut = counts.prompt < inference.previous_prompt * COMPACTED_SHARE
            lost = counts.read < self._end[inference.previous]
            compacted = cut & lost & (self._before != UNKNOWN) & self._conversational()
        self._note(compacted, Cause.COMPACTION, MEANINGS[Cause.COMPACTION])

    def _breaks(self) -> None:
        inference, counts, subject = self._inference, self._inference.counts, self._subject
        nothing = inference.broken & (counts.read == 0)
        follows = inference.grew | (self._before != UNKNOWN)
        broken = nothing | (inference.broken & follows & self._conversational())
        self._note(broken & self._differs("client_version"), Cause.CLIENT, "a new client version")
        self._note(broken & self._differs("speed"), Cause.SETTINGS, "another speed")

        shared = inference.shared_size[counts.family]
        reach = np.array([r.cache.marks.lookback if r.cache.marks else 0 for r in subject.sources])
        far = (
            subject.trace.counts("new_blocks")[self._rows] >= reach[subject.route_of[self._rounds]]
        )
        # A mark that looks back in vain leaves the entry of the shared prefix readable.
        far &= broken & inference.grew & ~(nothing & (shared > 0))
        self._note(far, Cause.LOOKBACK, "more new blocks than a mark looks back over")

        self._note(nothing, Cause.TOOLS_OR_SYSTEM, "read nothing inside the TTL")
        stated = counts.shared_prefix
        short = broken & (counts.read < stated)
        self._note(short, Cause.TOOLS_OR_SYSTEM, "read less than the shared prefix inside the TTL")
        # Any whole prompt holds the tools and the system prompt, wherever they end.
        shortest = pd.Series(self._end).groupby(counts.thread).cummin().to_numpy()
        early = broken & (stated == UNKNOWN) & (counts.read < shortest[inference.previous])
        self._note(early, Cause.PREFIX, "read only the start inside the TTL")
        self._note(broken, Cause.HISTORY, "read part of the history inside the TTL")

    def _conversational(self) -> Bools:
        """Rounds of threads that grow as conversations do."""
        inference = self._inference
        thread, follows = inference.counts.thread, inference.previous != UNKNOWN
        shrank = np.bincount(thread, follows & ~inference.grew)[thread]
        allowed = np.bincount(thread, follows)[thread] * _SHRINKING_SHARE
        return np.asarray(shrank <= allowed + (self._before != UNKNOWN))

    def _differs(self, column: str) -> Bools:
        now = self._subject.trace.labels(column)[0][self._rows]
        then = now[self._inference.previous]
        return np.asarray((now != then) & (now != UNKNOWN) & (then != UNKNOWN))

    def _note(self, holds: Bools, cause: Cause, what: str, against: Ints | None = None) -> None:
        against = self._inference.previous if against is None else against
        places = np.flatnonzero(holds & (against != UNKNOWN))
        earlier = against[places]
        held = np.minimum(self._end[places], self._end[earlier])
        rounds = self._rounds
        self._changes.record(rounds[places], cause, held, rounds[earlier], Finding(what))
