"""Why a cache did not serve a prefix that had been sent before.

A cache with marks is replayed with one of its limits lifted after another: what each step adds
to a round's read is what that limit cost it.
"""

from dataclasses import replace
from typing import Final, NamedTuple

import numpy as np
import pandas as pd

from cacheworth.analysis.explain.causes import Cause
from cacheworth.analysis.replay import Simulation
from cacheworth.analysis.replay.caches import Traffic
from cacheworth.analysis.replay.schedule import Mode
from cacheworth.analysis.replay.upkeep import CALL
from cacheworth.engine.values import NO_LIMIT, NO_NODE, Outcome
from cacheworth.model.arrays import Bools, Floats, Ints

_ESTIMATE_SHARE: Final = 0.9
"""A read of this share of an entry whose size is estimated is a hit on it."""
_FRAMING_TOKENS: Final = 16
"""The provider ends a prompt with up to so many tokens of its own, which no mark covers."""
_STEPS_LOST: Final = 2
"""A best-effort cache that serves all but so many steps has hit."""


class Rung(NamedTuple):
    """A round's missed tokens short of `reach` that no earlier rung took have this cause."""

    cause: Ints
    reach: Ints


class Mechanics:
    """Arrays have one entry for each of the subject's rounds."""

    def __init__(self, run: Simulation, read: Ints, repeated: Ints) -> None:
        """Of the `repeated` tokens that each round could have read, it has `read` some."""
        self._run, self._calls = run, np.flatnonzero(run.kind == CALL)
        self._read, self._repeated = read, repeated
        subject = run.subject
        rules = [route.cache.marks or route.cache.interval for route in subject.routes]
        minimums = [
            route.minimum(rule.minimum_tokens, subject.scenario) if rule else 0
            for route, rule in zip(subject.routes, rules, strict=True)
        ]
        self.minimum = np.array(minimums)[subject.route_of]
        self.on_marks: Bools = run.schedule.mode == Mode.MARKS
        self.cacheable = run.outcome.cacheable[self._calls]
        self.expired_by = np.full(len(subject), np.nan)
        self.rungs = [*self._with_marks(), *self._best_effort()]

    def why_uncached(self, start: Ints, stop: Ints) -> Ints:
        """Why a prefix of `stop` tokens has no entry, when one of `start` has."""
        too_short = (stop < self.minimum) | (self.on_marks & (self.cacheable == 0))
        remnant = self.on_marks & (start > 0) & (stop - start <= _FRAMING_TOKENS)
        remnant |= self._run.schedule.mode == Mode.INTERVAL
        codes = [Cause.BELOW_MINIMUM.code, Cause.ROUNDING.code]
        return np.select([too_short, remnant], codes, Cause.NO_MARK.code)

    def _with_marks(self) -> list[Rung]:
        run = self._run
        if not (self.on_marks & (self._read < self._repeated)).any():
            return []
        traffic = run.traffic
        mode = np.where(traffic.mode == Mode.MARKS, traffic.mode, Mode.OFF).astype(np.int8)
        rounds = traffic.rounds._replace(ready=traffic.rounds.start)
        prompt = replace(traffic, mode=mode, rounds=rounds)
        lasting = replace(prompt, rounds=rounds._replace(grace=np.full_like(rounds.grace, np.inf)))
        lookback = np.where(traffic.marks.lookback > 0, NO_LIMIT // 2, 0).astype(np.int32)
        farseeing = replace(lasting, marks=traffic.marks._replace(lookback=lookback))
        at_once, kept, found = map(run.caches.serve, (prompt, lasting, farseeing))
        self.expired_by = _overdue(lasting, kept)[self._calls]

        due = self._reads(run.outcome)
        near = run.subject.has_body & (self._read >= due * _ESTIMATE_SHARE)
        rungs = [Rung(np.where(near, Cause.UNKNOWN.code, Cause.PROVIDER_MISS.code), due)]
        for cause, out in (
            (Cause.PARALLEL, at_once),
            (Cause.EXPIRED, kept),
            (Cause.LOOKBACK, found),
        ):
            rungs.append(Rung(np.full(len(due), cause.code), self._reads(out)))
        return rungs

    def _reads(self, outcome: Outcome) -> Ints:
        return np.asarray(outcome.read[self._calls] * self.on_marks, np.int64)

    def _best_effort(self) -> list[Rung]:
        run, subject = self._run, self._run.subject
        if not (served := run.schedule.mode == Mode.INTERVAL).any():
            return []
        lifetime, step = np.zeros((2, len(subject.routes)))
        for number, curve in run.caches.curves.items():
            if rules := subject.routes[number].cache.interval:
                stated = subject.scenario.implicit_ttl or rules.ttl or np.inf
                lifetime[number] = min(stated, curve.idle_limits[-1])
                step[number] = curve.step_tokens or rules.step_tokens or 0
        out = Outcome._make(column[self._calls] for column in run.outcome)
        overdue = out.idle - lifetime[subject.cache_of]
        self.expired_by = np.where(served, overdue, self.expired_by)
        due = np.asarray(out.found_tokens * served, np.int64)
        near = (self._read > 0) & (due - self._read <= _STEPS_LOST * step[subject.cache_of])
        # An expected read falls short by the chance of a miss, however little that is.
        near &= self._read != out.read
        codes = [Cause.ROUNDING.code, Cause.EXPIRED.code]
        racing = served & (out.pending != NO_NODE)
        return [
            Rung(np.select([near, overdue > 0], codes, Cause.PROVIDER_MISS.code), due),
            Rung(np.full(len(due), Cause.PARALLEL.code), self._repeated * racing),
        ]


def _overdue(traffic: Traffic, outcome: Outcome) -> Floats:
    """Seconds since the entry that each round found would have expired, were entries not kept."""
    marks, start = traffic.marks.take(traffic.marks.ttl > 0), traffic.rounds.start
    readers = np.flatnonzero(outcome.found != NO_NODE)
    user = np.concatenate([readers, marks.round])
    node = np.concatenate([outcome.found[readers], marks.node]).astype(np.int64)
    ttl = np.concatenate([np.full(len(readers), np.nan), marks.ttl])
    uses = pd.DataFrame({"node": node, "ttl": ttl, "start": start[user]})
    uses = uses.take(np.argsort(user, kind="stable"))
    by_node = uses.groupby("node", sort=False)
    uses["expires"] = uses["start"] + by_node["ttl"].ffill()
    late = uses["start"] - by_node["expires"].shift()
    overdue = np.full(len(start), np.nan)
    late = late[late.index < len(readers)]
    overdue[readers[late.index]] = late
    return overdue
