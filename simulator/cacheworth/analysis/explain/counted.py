"""Changed prefixes, as far as counts and a log's other columns show them."""

from typing import Final

import numpy as np

from cacheworth.analysis.explain.causes import Cause, Changes, Finding
from cacheworth.analysis.replay import Subject
from cacheworth.engine.inference import round_before
from cacheworth.model.arrays import UNKNOWN, Bools, Ints

COMPACTED_SHARE: Final = 0.7
"""A prompt cut to less than this share of the one before was compacted."""
_SHRINKING_SHARE: Final = 0.25
"""Unrelated prompts shrink half the time; a conversation's do so far less often."""
_SHARED_PREFIX_SLACK: Final = 1.5
"""The shortest read of a family stands for a shared prefix whose size varies between sessions."""


def conversation_predecessors(subject: Subject, rounds: Ints) -> Ints:
    """For some rounds the place among them of their conversation's last one, on any model."""
    rows = subject.rows[rounds]
    before = round_before(subject.logged.groups("scope", "conversation")[0][rows])
    return np.where(subject.trace.labels("conversation")[0][rows] == UNKNOWN, UNKNOWN, before)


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

    def _model_switches(self) -> None:
        before, prompt = self._before, self._inference.counts.prompt
        cache = self._subject.cache_of[self._rounds]
        switched = (before != UNKNOWN) & (cache != cache[before])
        carried = prompt >= prompt[before] * COMPACTED_SHARE
        self._note(switched & carried, Cause.MODEL, "each model has its own cache", before)

    def _compactions(self) -> None:
        inference, counts = self._inference, self._inference.counts
        compacted = counts.compacted
        if "compacted" not in self._subject.trace.frame:
            cut = counts.prompt < inference.previous_prompt * COMPACTED_SHARE
            lost = counts.read < self._end[inference.previous]
            compacted = cut & lost & (self._before != UNKNOWN) & self._conversational()
        self._note(compacted, Cause.COMPACTION, "the history was replaced by a shorter one")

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
        only_shared = broken & (counts.read <= shared * _SHARED_PREFIX_SLACK)
        self._note(only_shared, Cause.SYSTEM_OR_HISTORY, "read only the start inside the TTL")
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
