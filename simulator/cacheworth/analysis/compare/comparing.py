"""The main job: replay a trace under several policies and say which to use."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Final

import numpy as np

from cacheworth.analysis.compare.advice import Advice
from cacheworth.analysis.compare.caveats import (
    Coverage,
    likely_bill,
    open_questions,
    recorded_cost,
    unpriced,
    unstated_ttl,
)
from cacheworth.analysis.compare.contest import Contest, with_known_output
from cacheworth.analysis.compare.estimates import Estimate
from cacheworth.analysis.compare.result import Comparison, Figures, Projection, Ranked, rounded
from cacheworth.analysis.compare.sharing import understated
from cacheworth.analysis.compare.verdict import model_sentence, sentences
from cacheworth.analysis.inputs import ScenarioLike, scenario_of, terms_of, trace_of
from cacheworth.analysis.ledgers import scenario_policy
from cacheworth.analysis.replay import Subject
from cacheworth.model.arrays import Bools
from cacheworth.model.errors import InputError
from cacheworth.model.policy import PolicySet
from cacheworth.model.scenario import Scenario
from cacheworth.model.trace import Trace

MONTH_SECONDS: Final = 30 * 86400
SHORTEST_PROJECTED_SPAN: Final = 3600
"""A shorter trace says too little about a month."""


def compare(
    trace: Any = None,
    policies: str | Sequence[str] | None = None,
    *,
    policy: str | Sequence[str] | None = None,
    model: str | Sequence[str] | None = None,
    scenario: ScenarioLike = None,
    **settings: Any,
) -> Comparison:
    """Rank policies on a trace or on a scenario's workloads. `settings` are scenario keys.

    Without policies, tries what makes sense for each provider. With models, replays on each.
    """
    models = _listed(model)
    chosen = scenario_of(scenario, model=next(iter(models), None), **settings)
    asked = _listed(policies) + _listed(policy) or list(chosen.policies)
    for text in asked:
        PolicySet.parse(text)
    given = trace_of(trace, chosen).with_model(chosen.model)
    subject_trace = with_known_output(given)
    today, contests = _contests(subject_trace, chosen, models or _listed(chosen.model))
    compared = np.logical_and.reduce([each.priced for each in (today, *contests)])
    coverage = Coverage.of(today, compared)

    results = []
    for contest in dict.fromkeys([today, *contests]):
        contest.compare_on(compared)
    own = scenario_policy(chosen)
    for contest in contests:
        estimates, advice = contest.run(list(dict.fromkeys(asked)), str(own) if own else None)
        results.append((contest, estimates, advice))
    ranker = _Ranker(today, _span(given, compared))
    rows = [ranker.row(contest, each) for contest, estimates, _ in results for each in estimates]
    rows.sort(key=lambda row: (row.saving is None, -(row.saving or 0)))
    baseline = ranker.row(today, today.estimate(today.today))
    recorded = recorded_cost(given, terms_of(chosen), compared)
    leader, advice = _leader(results)

    currency = today.subject.pricer.currency
    said = sentences(advice, currency)
    if contests != [today]:
        said = [model_sentence(rows, baseline, currency)] + said * (leader is today)
    said += understated(leader.subject, [each.group for each in advice if not each.why_not])
    bill = likely_bill(given, chosen, compared)
    opening, closing = coverage.sentences(baseline.total_cost, bill, currency)
    opening += unpriced(each for _, estimates, _ in results for each in estimates)
    opening += unstated_ttl(today.subject)
    ledger_notes = today.baseline_run.pricer.ledger(today.baseline_run.rows.trace).assumptions
    assumptions = [
        *(note for contest in contests for note in contest.subject.trace.assumptions),
        *(note for _, estimates, _ in results for each in estimates for note in each.assumptions),
        *ledger_notes,
    ]
    return Comparison(
        verdict=" ".join([*opening, *(said or ["Nothing here is billed."]), *closing]),
        scenarios=rows,
        baseline=baseline,
        ideal=ranker.row(leader, leader.estimate("ideal", ranged=False)),
        advice=advice,
        recorded_cost=recorded,
        cost_without_caching=ranker.row(today, today.estimate("none")).total_cost,
        currency=currency,
        projection=ranker.projection,
        left_out_share=coverage.share,
        notes=open_questions(leader),
        assumptions=list(dict.fromkeys(assumptions)),
        scenario=chosen.model_copy(update={"policies": tuple(asked)}),
        trace=given,
        compared=compared,
    )


def _contests(trace: Trace, scenario: Scenario, models: list[str]) -> tuple[Contest, list[Contest]]:
    """Today's setup, and the one on each model asked for."""
    as_logged = scenario.model_copy(
        update={"model": None, "compaction": None, "response_cache": None, "token_ratio": None}
    )
    today = _contest(trace, as_logged)
    contests = []
    for name in dict.fromkeys(models) or [None]:
        wanted = scenario.model_copy(update={"model": name})
        unchanged = wanted.model_copy(update={"model": None}) == as_logged
        same = unchanged and (name is None or today.subject.runs_only_on(name))
        contests.append(today if same else _contest(trace, wanted))
    # A model that the table lacks has no bill to save on; --model then only names it.
    return today if today.priced.any() else contests[0], contests


def _contest(trace: Trace, scenario: Scenario) -> Contest:
    contest = Contest(Subject(trace, scenario))
    rethinks = any(each.changes_thinking for each in contest.baseline_run.schedule.assignments)
    if rethinks and scenario.output_tokens is None:
        contest = Contest(Subject(trace, scenario.model_copy(update={"output_tokens": 0})))
        contest.output_known = False
    return contest


class _Ranker:
    def __init__(self, today: Contest, span: float | None) -> None:
        self._now, self._span = today.estimate(today.today), span
        self.projection = None
        if span is not None:
            cost = self._monthly(self._now.total) if today.output_known else None
            self.projection = Projection(span, cost)

    def row(self, contest: Contest, estimate: Estimate) -> Ranked:
        figures = Figures.of(estimate.total, estimate.cost(), self._now.total, self._now.cost())
        if not contest.output_known:
            figures = figures._replace(total_cost=None, total_cost_low=None, total_cost_high=None)
        return Ranked(
            estimate.policy,
            contest.model,
            *figures,
            monthly_saving=self._monthly(figures.saving),
            estimate=estimate,
            caches=contest.caches,
        )

    def _monthly(self, cost: Decimal | None) -> Decimal | None:
        if cost is None or self._span is None:
            return None
        return rounded(float(cost) * MONTH_SECONDS / self._span)


def _leader(
    results: list[tuple[Contest, list[Estimate], list[Advice]]],
) -> tuple[Contest, list[Advice]]:
    """The contest with the cheapest policy, and its advice: changes first, then by cost."""
    contest, _, advice = min(results, key=lambda r: min(each.cost().value for each in r[1]))
    return contest, sorted(advice, key=lambda each: (each.action != "change", -each.cost))


def _span(trace: Trace, compared: Bools) -> float | None:
    times = trace.seconds()[compared]
    if len(times) < 2 or np.isnan(times).any():
        return None
    # n rounds have n - 1 gaps between them; the last one's is added.
    span = float(np.ptp(times)) * len(times) / (len(times) - 1)
    return span if span >= SHORTEST_PROJECTED_SPAN else None


def _listed(value: str | Sequence[str] | None) -> list[str]:
    values = [value] if isinstance(value, str) else list(value or ())
    if not all(isinstance(each, str) for each in values):
        raise InputError(f"expected a name or a list of names, not {value!r}")
    return [each.strip() for each in values]
