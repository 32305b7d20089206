"""Policies against one another, on one model or on the models that a trace recorded."""

from dataclasses import replace

import numpy as np

from cacheworth.analysis.compare.advice import (
    WORTH_CHANGING,
    Advice,
    advise,
    todays_policy,
    why_caching_fails,
)
from cacheworth.analysis.compare.estimates import Estimate, Estimator
from cacheworth.analysis.compare.groups import Group, group_of_rows, groups_of
from cacheworth.analysis.compare.sharing import saving_if_shared
from cacheworth.analysis.replay import Caches, Simulation, Subject
from cacheworth.model.arrays import UNKNOWN, Bools
from cacheworth.model.notes import Assumption
from cacheworth.model.policy import PolicySet, for_group
from cacheworth.model.progress import tracked
from cacheworth.model.trace import Trace


class Contest:
    def __init__(self, subject: Subject) -> None:
        self.subject, self.caches = subject, Caches(subject)
        self.groups = groups_of(subject)
        self.baseline_run = Simulation(self.caches, "as-recorded")
        costs = self.baseline_run.per_round(self.baseline_run.costs["total_cost"].floats)
        self.priced: Bools = np.bincount(subject.given_row, np.isnan(costs)) == 0
        """The given trace's rounds that have a cost."""
        self._estimates: dict[str, Estimate] = {}
        self.output_known = True

    def compare_on(self, rounds: Bools) -> None:
        group_of = group_of_rows(self.subject, self.groups)
        compared = rounds[self.subject.given_row]
        self.estimator = Estimator(self.caches, compared, group_of, len(self.groups) + 1)
        self._estimates.clear()

    @property
    def today(self) -> str:
        """`as-recorded` if the trace shows its own caching, else `default`."""
        subject = self.subject
        counted = subject.all_usage.cached_input_tokens != UNKNOWN
        shown = counted.any() or subject.has_body.any() or subject.recorded.marked.any()
        return "as-recorded" if shown or len(subject.blocks.marked[0]) else "default"

    @property
    def model(self) -> str | None:
        names = {route.name for route in self.subject.routes}
        return self.subject.scenario.model or (names.pop() if len(names) == 1 else None)

    def estimate(self, policy: str, *, ranged: bool = True) -> Estimate:
        if policy not in self._estimates:
            run = self.baseline_run if policy == self.today else None
            self._estimates[policy] = self.estimator.estimate(policy, run, ranged=ranged)
        return self._estimates[policy]

    def stock_policies(self) -> list[str]:
        offered = [policy for group in self.groups for policy in group.stock_policies()]
        unasked = any(route.caches_unasked for route in self.subject.routes)
        differs = unasked and any(group.ttls() for group in self.groups)
        return list(dict.fromkeys([self.today, "none", *["default"] * differs, *offered]))

    def run(self, asked: list[str], own: str | None) -> tuple[list[Estimate], list[Advice]]:
        """The policies asked for; or else the stock ones, their best mix and a scenario's `own`."""
        also = [own] if own and own != "as-recorded" else []
        policies = asked or list(dict.fromkeys(self.stock_policies() + also))
        estimates = [self.estimate(policy) for policy in tracked(policies, "Replaying policies")]
        advice = [
            self._advice(group, number, asked or [*group.stock_policies(), *also, "none"])
            for number, group in enumerate(self.groups)
            if self.estimate("none").cost(number).value > 0
        ]
        changes = [each for each in advice if each.policy != each.today]
        if not asked and changes and len(self.groups) > 1:
            kept = [
                each for each in advice if each.today in each.group.ttls() and each not in changes
            ]
            mixed = self.estimate(
                ";".join(for_group(a.group.selector, a.policy) for a in changes + kept)
            )
            if all(mixed.cost().value < other.cost().value * (1 - 1e-6) for other in estimates):
                estimates.append(mixed)
        return estimates, advice

    def _advice(self, group: Group, number: int, offered: list[str]) -> Advice:
        options = [
            replace(self.estimate(policy), policy=group.as_sent(policy))
            for policy in offered
            if self._possible(policy, group)
        ]
        today = todays_policy(group, self.baseline_run)
        baseline, none = self.estimate(self.today), self.estimate("none")
        advice = advise(group, number, today, baseline, options, none)
        if advice.cost - advice.saving.value < advice.uncached_cost:
            return advice
        if not any(route.cache.marks or route.cache.interval for route in group.routes):
            return advice
        caching = Simulation(self.caches, next(iter(group.ttls()), "default"))
        if self.estimator.by_group(caching)[number] < advice.uncached_cost * (1 - WORTH_CHANGING):
            return advice  # It pays, under a policy that was not asked for.
        if_shared = saving_if_shared(self.subject, group, self.estimator.compared)
        return replace(
            advice, why_not=why_caching_fails(group, caching), saving_if_shared=if_shared
        )

    def _possible(self, policy: str, group: Group) -> bool:
        policies = [each for _, each in PolicySet.parse(policy).groups]
        kinds = {each.kind for each in policies}
        return (
            "ideal" not in kinds
            and not any(map(group.shortens_unseen, policies))
            and policy != self.today
            and (kinds != {"none"} or group.can_switch_off)
        )


def with_known_output(trace: Trace) -> Trace:
    """No policy changes the output, so rounds that do not give theirs can still be compared."""
    missing = (trace.counts("output_tokens") == UNKNOWN) & ~trace.equals(
        "kind", "failed", "allocation"
    )
    missing &= ~trace.flags("free")
    if not missing.any():
        return trace
    value = f"left out of the totals of {missing.sum():,} rounds"
    note = Assumption("output", value, "they do not give it", "--output-tokens")
    trace = trace.assign(output_tokens=trace.column("output_tokens").mask(missing, 0))
    return replace(trace, assumptions=(*trace.assumptions, note))
