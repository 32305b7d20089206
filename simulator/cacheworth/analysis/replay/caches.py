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
from cacheworth.catalog.observed import HitRates, observed
from cacheworth.engine.intervals import VISIT, IntervalCache, replay_intervals
from cacheworth.engine.marks import ENTRY, MarkCache, replay_marks
from cacheworth.engine.resource_faults import draws
from cacheworth.engine.values import NO_NODE, Marks, Outcome, Rounds
from cacheworth.model import wording
from cacheworth.model.arrays import UNKNOWN, Bools, Floats, Ints, members
from cacheworth.model.notes import Assumption
from cacheworth.model.scenario import Scenario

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
                cache = MarkCache.of(
                    rules, _minimum(route, rules.minimum_tokens, subject.scenario, doubt)
                )
                replay_marks(
                    rows, rounds, traffic.marks, first_mark, traffic.waits,
                    subject.tree, cache, entries, out,
                )  # fmt: skip
            elif mode == Mode.INTERVAL:
                stored = interval_cache(route, self.curves[number], subject.scenario, doubt)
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
        subject, curves = self.subject, {}
        for number, rounds in members(subject.cache_of):
            route = subject.routes[number]
            if route.cache.interval is None:
                continue
            curve = hit_rates.on_sample(self.listed_curve(number, rounds), len(rounds))
            if subject.scenario.hit_rates == "observed" and route.same_model(
                subject.sources[number]
            ):
                read = np.where(subject.on_resource, UNKNOWN, subject.recorded.read)[rounds]
                curve = self.fit(curve, rounds, read, hit_rates.PRIOR_ROUNDS)
            curves[number] = stated_curve(route, subject.scenario, curve)
        return curves

    def listed_curve(self, number: int, rounds: Ints) -> HitRates:
        """The table's rates for a cache, or those of the client that sent most of its rounds."""
        subject = self.subject
        return hit_rates.listed(subject.routes[number], subject.known, subject.usual_client(rounds))

    def fit(self, prior: HitRates, rounds: Ints, read: Ints, weight: float) -> HitRates:
        """Hit rates from what `rounds` are recorded to have `read`."""
        subject, seen = self.subject, read != UNKNOWN
        if not seen.any():
            return prior
        out, given = Outcome.empty(len(subject)), subject.rounds()
        visits = np.zeros(len(subject.tree.parent), VISIT)
        expected, never = self._draws(None, len(subject)), np.zeros(len(subject), np.bool_)
        for number, places in members(subject.cache_of[rounds]):
            cache = interval_cache(subject.routes[number], prior, subject.scenario)
            replay_intervals(
                rounds[places], given, expected, never, subject.tree, cache, visits, out
            )
        outside = given.outside[rounds[seen]].astype(np.int64)
        return hit_rates.fitted(prior, out, rounds[seen], outside, read[seen], weight)

    def doubts(self) -> list[Doubt]:
        subject, scenario = self.subject, self.subject.scenario
        listed = [route.cache.marks or route.cache.interval for route in subject.routes]
        racing = subject.timing.assumed & ~subject.trace.holds("client")[subject.rows]
        open_questions = {
            Uncertain.HIT_RATE: any(curve.odds_spread > 1 for curve in self.curves.values()),
            Uncertain.ORIGINS: len(subject.counted.origins.rounds) > 0,
            Uncertain.TOKENS: len(subject.blocks.unanchored) > 0,
            Uncertain.MINIMUM: scenario.minimum_tokens is None
            and any(rules and rules.minimum_tokens is None for rules in listed),
            Uncertain.FIRST_TOKEN: scenario.first_token_seconds is None and racing.any(),
        }
        ends = [
            Doubt(about, end) for about, on in open_questions.items() if on for end in (False, True)
        ]
        long = subject.recorded.long | (subject.counted.longest_ttl > subject.recorded.ttl)
        if subject.rounds().outside[long | subject.moved].any():
            ends.append(Doubt(Uncertain.OUTSIDE, False))
        return subject.counted.beliefs.doubts() + ends

    def assumptions(self) -> list[Assumption]:
        names: dict[HitRates, list[str]] = {}
        for number, curve in self.curves.items():
            if not (route := self.subject.routes[number]).is_free:
                rates = curve.model_copy(update={"odds_spread": 1})
                names.setdefault(rates, []).append(str(route.name))
        return [hit_rates.assumption(curve, wording.listed(on)) for curve, on in names.items()]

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


def stated_curve(route: Route, scenario: Scenario, seen: HitRates | None = None) -> HitRates:
    """The hit rates that a scenario asks for, given the observed ones (by default the table's)."""
    curve, rules = seen or hit_rates.listed(route, observed()), route.cache.interval
    if scenario.hit_rates == "documented":
        curve = hit_rates.documented((rules and rules.ttl) or curve.idle_limits[-1])
    return hit_rates.until(curve, scenario.implicit_ttl) if scenario.implicit_ttl else curve


def interval_cache(
    route: Route, curve: HitRates, scenario: Scenario, doubt: Doubt | None = None
) -> IntervalCache:
    rules = route.cache.interval
    return IntervalCache(
        _minimum(route, rules.minimum_tokens if rules else None, scenario, doubt),
        curve.step_tokens or (rules and rules.step_tokens) or 1,
        np.array(curve.idle_limits, np.float64),
        hit_rates.leaned(curve, side(doubt, Uncertain.HIT_RATE)),
    )


def _minimum(route: Route, listed: int | None, scenario: Scenario, doubt: Doubt | None) -> int:
    if listed is None and (leaning := side(doubt, Uncertain.MINIMUM)):
        listed = MINIMUM_RANGE[leaning < 0]
    return route.minimum(listed, scenario)
