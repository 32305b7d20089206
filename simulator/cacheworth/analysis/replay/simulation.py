"""One policy's replay of a subject."""

from collections import Counter
from functools import cached_property
from typing import Final

import numpy as np

from cacheworth.accounting import Costs, Ledger, Pricer
from cacheworth.analysis.replay.beliefs import Doubt, Uncertain, side
from cacheworth.analysis.replay.caches import Caches, Traffic
from cacheworth.analysis.replay.explicit import resource_attempts
from cacheworth.analysis.replay.rows import SimulatedRows
from cacheworth.analysis.replay.schedule import Mode, Schedule
from cacheworth.analysis.replay.upkeep import CALL, upkeep_calls, with_calls
from cacheworth.engine.values import NO_LIMIT, Int32s, Marks, Rounds
from cacheworth.model.adjustments import NOTHING_CACHED, AdjustmentLog
from cacheworth.model.arrays import Bools, Floats, Ints, sums_by
from cacheworth.model.notes import Assumption
from cacheworth.model.policy import Policy, PolicySet

ESTIMATE_ERROR: Final = 0.02
"""How far the estimated size of a marked prefix is taken to be off."""


class Simulation:
    def __init__(
        self,
        caches: Caches,
        policy: str | Policy | PolicySet,
        doubt: Doubt | None = None,
        schedule: Schedule | None = None,
    ) -> None:
        self.caches, self.doubt = caches, doubt
        self.subject = subject = caches.subject
        self.policy = PolicySet.parse(policy)
        self.schedule = schedule = schedule or Schedule(subject, self.policy)
        waits = np.zeros(len(subject), np.bool_)
        for each in schedule.assignments:
            waits[each.rounds] = each.policy.warm_up == "warm"
        everyone = np.arange(len(subject))
        self.traffic = Traffic(everyone, self._rounds(), self._marks(), schedule.mode, waits)
        self.outcome = caches.serve(self.traffic, doubt)
        self.kind = np.full(len(subject), CALL)
        if any(each.policy.sends_upkeep for each in schedule.assignments):
            calls = upkeep_calls(subject, schedule.assignments, self.traffic, self.outcome)
            self.traffic, self.kind = with_calls(self.traffic, calls)
            self.outcome = caches.serve(self.traffic, doubt)
        self.attempts = resource_attempts(subject, schedule.assignments)

    def doubting(self, doubt: Doubt) -> "Simulation":
        """The same policy, with one assumption at an end of its range."""
        return Simulation(self.caches, self.policy, doubt, self.schedule)

    def depends_on(self, doubt: Doubt) -> bool:
        modes = set(np.flatnonzero(np.bincount(self.schedule.mode, minlength=1)).tolist())
        if doubt.about == Uncertain.HIT_RATE:
            return Mode.INTERVAL in modes
        if doubt.about == Uncertain.OUTSIDE:
            return bool(self._shortened.any())
        if doubt.about == Uncertain.ORIGINS:
            origins = self.subject.counted.origins
            return bool(origins.moved(*self._new_ttls(origins.rounds), doubt.favours_caching).any())
        return bool(modes - {Mode.OFF, Mode.UNKNOWN})

    @cached_property
    def rows(self) -> SimulatedRows:
        return SimulatedRows(
            self.subject, self.schedule, self.traffic, self.kind, self.outcome, self.attempts
        )

    @cached_property
    def pricer(self) -> Pricer:
        same_rounds = self.rows.origin is None
        return self.subject.pricer if same_rounds else Pricer(self.rows.trace, self.subject.terms)

    @cached_property
    def costs(self) -> Costs:
        return self.pricer.costs(self.rows.trace)

    def per_round(self, amounts: Floats) -> Floats:
        """Amounts for the ledger's rows, added up by the trace's round that each one serves."""
        origin = self.rows.origin
        return amounts if origin is None else sums_by(origin, amounts, len(self.subject.trace))

    @property
    def assumes_creation_charge(self) -> bool:
        rules = [each.route.cache.resource for each in self.schedule.assignments]
        return bool(self.attempts) and any(rule and rule.creation_billed is None for rule in rules)

    def adjustment_counts(self) -> dict[str, int]:
        """The number of rounds that carry each adjustment."""
        counts: Counter[str] = Counter()
        for each in self.schedule.assignments:
            counts.update(dict.fromkeys(map(str, each.adjustments), len(each.rounds)))
        counts[str(NOTHING_CACHED)] = int(self.rows.asked_in_vain.sum())
        return dict(+counts)

    def assumptions(self) -> list[Assumption]:
        subject, notes = self.subject, []
        if (self.schedule.mode != Mode.OFF).any():
            notes += subject.assumptions()
        if (self.schedule.mode == Mode.INTERVAL).any():
            notes += self.caches.assumptions()
        if self.assumes_creation_charge:
            value = "the input price" if subject.scenario.creation_billed else "none"
            source = "Vertex charges it; the Gemini API does not say"
            notes.append(Assumption(Uncertain.CREATION, value, source, "creation_billed"))
        return notes

    def ledger(self) -> Ledger:
        ledger = self.pricer.ledger(self.rows.labelled(), self.assumptions())
        ledger.config_hash = self.subject.scenario.under(self.policy).config_hash
        return ledger

    def report(self, log: AdjustmentLog) -> None:
        """Warn of what the adapters dropped or changed."""
        for each in self.schedule.assignments:
            model = each.route.model
            log.report(model.provider if model else None, each.route.name, each.adjustments)

    def _marks(self) -> Marks:
        marks, subject = self.schedule.marks, self.subject
        if not (leaning := side(self.doubt, Uncertain.TOKENS)):
            return marks
        error = np.isin(marks.round, subject.blocks.unanchored) * leaning * ESTIMATE_ERROR
        tokens = np.minimum(marks.tokens * (1 + error), subject.tokens[marks.round])
        return marks._replace(tokens=tokens.astype(np.int32))

    def _rounds(self) -> Rounds:
        rounds = self.subject.rounds(self.doubt)
        if self.doubt and self.doubt.about == Uncertain.ORIGINS:
            origins = self.subject.counted.origins
            ttls = self._new_ttls(origins.rounds)
            rounds = origins.applied(rounds, *ttls, self.doubt.favours_caching)
        if self.subject.scenario.shared_prefix_tokens:
            rounds = self.subject.counted.without_shared_mark(
                rounds, self.schedule.marks, self.doubt
            )
        doubted = side(self.doubt, Uncertain.OUTSIDE)
        survival = 0.0 if doubted else self.subject.scenario.outside_survival
        if survival == 1:
            return rounds
        outside = np.where(self._shortened, rounds.outside * survival, rounds.outside)
        return rounds._replace(outside=outside.astype(np.int32))

    @cached_property
    def _shortened(self) -> Bools:
        """Rounds with an outside entry whose marks are all shorter than the recorded ones."""
        longest = self._new_ttls(slice(None))[0]
        shorter: Bools = (longest > 0) & (longest < self.subject.counted.longest_ttl)
        return shorter & (self.subject.rounds().outside > 0)

    def _new_ttls(self, rounds: Ints | slice) -> tuple[Int32s, Int32s]:
        """The longest and shortest TTLs; 0 with no marks, or with the recorded ones."""
        longest, marks = np.zeros(len(self.subject), np.int32), self.schedule.marks
        np.maximum.at(longest, marks.round, marks.ttl)
        for each in self.schedule.assignments:
            if each.policy.kind == "as-recorded" and not each.policy.recorded_ttl:
                longest[each.rounds] = 0
        shortest = longest.copy()
        np.minimum.at(shortest, marks.round, np.where(marks.ttl > 0, marks.ttl, NO_LIMIT))
        return longest[rounds], shortest[rounds]
