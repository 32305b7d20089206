"""Replays policies at a point, keeping whatever work the previous point has already done."""

from functools import lru_cache, partial
from typing import Final

from cacheworth.analysis.compare.caveats import Coverage
from cacheworth.analysis.compare.contest import Contest, with_known_output
from cacheworth.analysis.compare.estimates import Estimate
from cacheworth.analysis.inputs import trace_of
from cacheworth.analysis.replay import Subject
from cacheworth.analysis.sweep.parameters import Changes, Point, changed
from cacheworth.model.scenario import Scenario
from cacheworth.model.trace import Trace

TODAY: Final = "today"
"""Stands among the policies for the traffic as it is, with no change of client, model or TTL."""

_AS_IT_IS: Final = dict.fromkeys(("model", "compaction", "response_cache", "token_ratio"))


class Bench:
    def __init__(self, trace: Trace | None) -> None:
        self._given = trace
        self.trace = lru_cache(1)(self._trace)
        self._subject = lru_cache(2)(self._new_subject)
        self._contest = lru_cache(2)(self._new_contest)

    def contests(self, point: Point) -> tuple[Contest, Contest]:
        """Today's setup and the point's, both at the point's rates and on the same rounds."""
        scenario = point.scenario
        traffic = Scenario(workloads=scenario.workloads, seed=scenario.seed, model=scenario.model)
        now = scenario.model_copy(update=_AS_IT_IS)
        today = self._contest(traffic, now, point.rates, ())
        if scenario.model is None or today.subject.runs_only_on(scenario.model):
            scenario = (
                scenario if scenario.token_ratio else scenario.model_copy(update={"model": None})
            )
        contest = self._contest(traffic, scenario, point.rates, point.ttls)
        # A model that the table lacks has no bill to save on; --model then only names it.
        today = today if today.priced.any() else contest
        for each in (today, contest):
            each.compare_on(today.priced & contest.priced)
        return today, contest

    def coverage(self, point: Point) -> Coverage:
        today, contest = self.contests(point)
        return Coverage.of(today, today.priced & contest.priced)

    def estimates(self, point: Point, policies: list[str], *, ranged: bool) -> dict[str, Estimate]:
        today, contest = self.contests(point)
        return {
            policy: today.estimate(today.today, ranged=ranged)
            if policy == TODAY
            else contest.estimate(point.policy(policy), ranged=ranged)
            for policy in policies
        }

    def _trace(self, traffic: Scenario) -> Trace:
        return with_known_output(trace_of(self._given, traffic).with_model(traffic.model))

    def _new_subject(self, traffic: Scenario, scenario: Scenario) -> Subject:
        return Subject(self.trace(traffic), scenario)

    def _new_contest(
        self, traffic: Scenario, scenario: Scenario, rates: Changes, ttls: Changes
    ) -> Contest:
        subject = self._subject(traffic, scenario)
        return Contest(
            subject.with_models(partial(changed, rates, ttls)) if rates or ttls else subject
        )
