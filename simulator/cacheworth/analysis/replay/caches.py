"""Feeds rounds to the engine's loops, each with its own model's rules."""

from dataclasses import dataclass
from functools import cached_property
from typing import Final

import numpy as np
from numpy.typing import NDArray

from cacheworth.analysis.replay import hit_rates
from cacheworth.analysis.replay.beliefs import Doubt, Uncertain, side
from cacheworth.analysis.replay.routes import Route
from cacheworth.analysis.replay.schedule import Mode
from cacheworth.analysis.replay.subject import Subject
from cacheworth.catalog.observed import HitRates
from cacheworth.engine.intervals import VISIT, IntervalCache, replay_intervals
from cacheworth.engine.marks import ENTRY, MarkCache, replay_marks
from cacheworth.engine.resource_faults import draws
from cacheworth.engine.values import NO_NODE, Marks, Outcome, Rounds
from cacheworth.model.arrays import UNKNOWN, Bools, Floats, Ints, members
from cacheworth.model.notes import Assumption

MINIMUM_RANGE: Final = (512, 4096)
"""The smallest and largest minimum that providers publish."""
_IDEAL: Final = IntervalCache(0, 1, np.array([np.inf]), np.array([1.0]))


@dataclass(frozen=True)
class Traffic:
    """What reaches the caches, in time order: the subject's rounds and any upkeep calls."""

    origin: Ints
    """The subject's round that each one is, or serves."""
    rounds: Rounds
    marks: Marks
    mode: NDArray[np.int8]
    waits: Bools


class Caches:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject

    def serve(self, traffic: Traffic, doubt: Doubt | None = None) -> Outcome:
        subject, rounds = self.subject, traffic.rounds
        out = Outcome.empty(len(traffic.origin))
        entries = np.zeros(len(subject.tree.parent), ENTRY)
        visits = np.zeros(len(subject.tree.parent), VISIT)
        owned = np.bincount(traffic.marks.round, minlength=len(traffic.origin))
        first_mark = np.concatenate([[0], np.cumsum(owned)])
        for key, rows in members(subject.cache_of[traffic.origin] * len(Mode) + traffic.mode):
            number, mode = divmod(key, len(Mode))
            route = subject.routes[number]
            if mode == Mode.MARKS and (rules := route.cache.marks):
                cache = MarkCache.of(rules, self._minimum(route, rules.minimum_tokens, doubt))
                replay_marks(
                    rows, rounds, traffic.marks, first_mark, traffic.waits,
                    subject.tree, cache, entries, out,
                )  # fmt: skip
            elif mode == Mode.INTERVAL:
                stored = self._interval_cache(route, self.curves[number], doubt)
                chances = self._draws(traffic.origin)
                replay_intervals(
                    rows, rounds, chances, traffic.waits, subject.tree, stored, visits, out
                )
            elif mode == Mode.IDEAL:
                at_once, expected = (
                    rounds._replace(ready=rounds.start),
                    self._draws(None, len(owned)),
                )
                replay_intervals(
                    rows, at_once, expected, traffic.waits, subject.tree, _IDEAL, visits, out
                )
                if route.cache.marks:
                    self._write_what_is_read(traffic, rows, out)
        return out

    @cached_property
    def curves(self) -> dict[int, HitRates]:
        """The hit rates of each best-effort cache."""
        scenario, curves = self.subject.scenario, {}
        for number, rounds in members(self.subject.cache_of):
            rules = self.subject.routes[number].cache.interval
            if rules is None:
                continue
            curve = self.listed_curve(number, rounds)
            if scenario.hit_rates == "documented":
                curve = hit_rates.documented(rules.ttl or curve.idle_limits[-1])
            elif self.subject.routes[number] is self.subject.sources[number]:
                read = self.subject.recorded.read[rounds]
                curve = self.fit(curve, rounds, read, hit_rates.PRIOR_ROUNDS)
            ttl = scenario.implicit_ttl
            curves[number] = hit_rates.until(curve, ttl) if ttl else curve
        return curves

    def listed_curve(self, number: int, rounds: Ints) -> HitRates:
        """The table's rates for a cache, or those of the client that sent most of its rounds."""
        subject, known = self.subject, self.subject.known
        rules = subject.routes[number].cache.interval
        name = (rules and rules.hit_rates) or "generic"
        client = subject.usual_client(rounds)
        own = client.hit_rates if client else {}
        return own.get(name) or known.hit_rates.get(name) or known.hit_rates["generic"]

    def fit(self, prior: HitRates, rounds: Ints, read: Ints, weight: float) -> HitRates:
        """Hit rates from what `rounds` are recorded to have `read`."""
        subject, seen = self.subject, read != UNKNOWN
        if not seen.any():
            return prior
        out, given = Outcome.empty(len(subject)), subject.rounds()
        visits = np.zeros(len(subject.tree.parent), VISIT)
        expected, never = self._draws(None, len(subject)), np.zeros(len(subject), np.bool_)
        for number, places in members(subject.cache_of[rounds]):
            cache = self._interval_cache(subject.routes[number], prior, None)
            replay_intervals(
                rounds[places], given, expected, never, subject.tree, cache, visits, out
            )
        outside = given.outside[rounds[seen]].astype(np.int64)
        return hit_rates.fitted(prior, out, rounds[seen], outside, read[seen], weight)

    def doubts(self) -> list[Doubt]:
        subject, scenario = self.subject, self.subject.scenario
        listed = [route.cache.marks or route.cache.interval for route in subject.routes]
        racing = subject.timing.assumed & (subject.trace.labels("client")[0][subject.rows] < 0)
        open_questions = {
            Uncertain.HIT_RATE: any(curve.odds_spread > 1 for curve in self.curves.values()),
            Uncertain.MINIMUM: scenario.minimum_tokens is None
            and any(rules and rules.minimum_tokens is None for rules in listed),
            Uncertain.FIRST_TOKEN: scenario.first_token_seconds is None and racing.any(),
        }
        ends = [
            Doubt(about, end) for about, on in open_questions.items() if on for end in (False, True)
        ]
        if subject.rounds().outside[subject.recorded.long].any():
            ends.append(Doubt(Uncertain.OUTSIDE, False))
        return subject.counted.beliefs.doubts() + ends

    def assumptions(self) -> list[Assumption]:
        names: dict[HitRates, list[str]] = {}
        for number, curve in self.curves.items():
            names.setdefault(curve, []).append(str(self.subject.routes[number].name))
        return [hit_rates.assumption(c, ", ".join(dict.fromkeys(n))) for c, n in names.items()]

    def _minimum(self, route: Route, listed: int | None, doubt: Doubt | None) -> int:
        if listed is None and (leaning := side(doubt, Uncertain.MINIMUM)):
            listed = MINIMUM_RANGE[leaning < 0]
        return route.minimum(listed, self.subject.scenario)

    def _interval_cache(self, route: Route, curve: HitRates, doubt: Doubt | None) -> IntervalCache:
        rules = route.cache.interval
        return IntervalCache(
            self._minimum(route, rules.minimum_tokens if rules else None, doubt),
            (rules and rules.step_tokens) or 1,
            np.array(curve.idle_limits, np.float64),
            hit_rates.leaned(curve, side(doubt, Uncertain.HIT_RATE)),
        )

    def _draws(self, origin: Ints | None, size: int = 0) -> Floats:
        scenario = self.subject.scenario
        if origin is None or not scenario.draw:
            return np.full(size if origin is None else len(origin), np.nan)
        return draws(self.subject.rows[origin] + 1, scenario.seed, "hit")

    def _write_what_is_read(self, traffic: Traffic, rows: Ints, out: Outcome) -> None:
        """An ideal cache pays to write only the tokens that a later round reads."""
        readers = rows[out.found[rows] != NO_NODE]
        readers = readers[out.found_tokens[readers] > traffic.rounds.outside[readers]]
        needed = np.zeros(len(self.subject), np.int32)
        np.maximum.at(
            needed, self.subject.tree.creator[out.found[readers]], out.found_tokens[readers]
        )
        wanted = np.minimum(needed[traffic.origin[rows]], traffic.rounds.tokens[rows])
        out.written[rows] = np.maximum(wanted - out.read[rows], 0)
