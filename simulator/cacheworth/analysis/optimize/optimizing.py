"""Chooses a policy on earlier traffic and reports what it does on later traffic."""

import math
from collections.abc import Sequence
from typing import Any, Final

from cacheworth.analysis.compare.advice import WORTH_CHANGING, todays_policy
from cacheworth.analysis.compare.caveats import (
    Coverage,
    likely_bill,
    open_questions,
    unpriced,
    unstated_ttl,
)
from cacheworth.analysis.compare.contest import Contest, with_known_output
from cacheworth.analysis.compare.estimates import Estimate
from cacheworth.analysis.compare.groups import Group, groups_of
from cacheworth.analysis.compare.result import Figures, rounded
from cacheworth.analysis.compare.sharing import saving_if_shared, understated
from cacheworth.analysis.inputs import ScenarioLike, scenario_of, trace_of
from cacheworth.analysis.optimize import result as names
from cacheworth.analysis.optimize import verdict
from cacheworth.analysis.optimize.choosing import Chosen, choose, joined
from cacheworth.analysis.optimize.fields import request_fields, steps
from cacheworth.analysis.optimize.result import Choice, Optimization, Tested
from cacheworth.analysis.optimize.split import split_of
from cacheworth.analysis.replay import Caches, Simulation, Subject
from cacheworth.model.duration import is_duration
from cacheworth.model.errors import InputError
from cacheworth.model.notes import Assumption
from cacheworth.model.policy import Policy, PolicySet

GROUPINGS: Final = ("agent", "model", "overall")
_PINGS: Final = Assumption(
    "pings",
    "each bills its prefix and at most one output token, and is sent even if nothing follows",
    "a client cannot know whether a conversation will return",
)


def optimize(
    trace: Any = None,
    *,
    by: str | Sequence[str] | None = None,
    split: float = 0.5,
    scenario: ScenarioLike = None,
    **settings: Any,
) -> Optimization:
    """Search policies on the first `split` of the rounds and test the best on the rest.

    Each vendor gets a policy of its own. `by` also gives one to each `agent` (the default), each
    `model` or both; `overall` gives neither. `settings` are scenario keys.
    """
    keys = _grouping(by)
    if not (isinstance(split, int | float) and 0 < split <= 1):
        raise InputError(
            f"split is the share of rounds to choose on, above 0 and up to 1: {split!r}"
        )
    asked = scenario_of(scenario, **settings)
    given = trace_of(trace, asked).with_model(asked.model)
    complete = with_known_output(given)
    contest = Contest(Subject(complete, asked))
    subject, currency = contest.subject, contest.subject.pricer.currency
    coverage = Coverage.of(contest, contest.priced)
    groups = contest.groups = groups_of(subject, by_model="model" in keys, by_agent="agent" in keys)
    if not groups:
        raise InputError("the trace has no call that can be replayed")

    parts = split_of(subject, split)
    today = [todays_policy(group, contest.baseline_run) for group in groups]
    chosen = choose(subject, groups, today, parts.earlier)
    later = contest.priced.copy()
    later[subject.given_row[~parts.later]] = False
    contest.compare_on(later)

    policy = joined(groups, chosen.policies)
    estimates = _estimates(contest, chosen)
    now, best = estimates[names.TODAY], estimates[names.OPTIMIZED]
    tested = {name: _tested(name, each, now, chosen) for name, each in estimates.items()}
    rival = estimates.get(names.SINGLE_TTL)
    single = rival.cost().minus(best.cost()) if rival else None
    choices = [_choice(contest, chosen, number, name) for number, name in enumerate(today)]
    cheapest_rival = min(each.cost().value for each in (now, rival or now))

    rounds = int(parts.earlier.sum()), int(parts.later.sum())
    recorded = None if subject.moved or asked.compaction else likely_bill(given, asked, later)
    opening, closing = coverage.sentences(now.total, recorded, currency)
    stock = contest.stock_policies()
    gaps = unpriced(contest.estimate(p) for p in stock if is_duration(p) or "explicit" in p)
    sentences = [
        *opening,
        *unstated_ttl(subject),
        *gaps,
        *(
            verdict.advice(c, 0.0 if gaps else _if_shared(contest, c), currency)
            for c, seen in zip(choices, chosen.seen, strict=True)
            if seen
        ),
        *understated(subject, [each.group for each in choices if each.policy != "none"]),
        verdict.standing(tested, single, currency),
        verdict.basis(parts, *rounds),
        *closing,
    ]
    caches = contest.caches if complete is given else Caches(Subject(given, asked))
    whole = Simulation(caches, policy)
    bill = whole.costs["total_cost"]
    return Optimization(
        verdict=" ".join(sentences),
        policy=policy,
        choices=choices,
        tested=tested,
        against_single_ttl=single,
        held_up=best.cost().value * (1 - WORTH_CHANGING) <= cheapest_rival if parts.at else None,
        split_at=parts.at,
        earlier_rounds=rounds[0],
        later_rounds=rounds[1],
        policies_tried=chosen.tried,
        total_cost=bill.total() if bill.known.all() else None,
        currency=currency,
        notes=open_questions(contest) + _unseen(groups, chosen),
        assumptions=_assumptions(contest, estimates),
        scenario=asked.model_copy(update={"policy": policy}),
        simulation=whole,
    )


def _grouping(by: str | Sequence[str] | None) -> set[str]:
    texts = [by] if isinstance(by, str) else list(by or ["agent"])
    keys = {key.strip().lower() for text in texts for key in str(text).split(",")}
    if not keys <= set(GROUPINGS) or ("overall" in keys and len(keys) > 1):
        raise InputError(f"--by takes agent, model, both or overall, not {', '.join(sorted(keys))}")
    return keys


def _estimates(contest: Contest, chosen: Chosen) -> dict[str, Estimate]:
    groups = contest.groups
    policies = {names.NO_CACHING: "none", names.TODAY: contest.today}
    ttls = dict.fromkeys(ttl for group in groups for ttl in group.ttls())
    if priced := [ttl for ttl in ttls if contest.estimate(ttl).total is not None]:
        policies[names.SINGLE_TTL] = min(priced, key=lambda t: contest.estimate(t).cost().value)
    if any(group.client for group in groups):
        policies[names.SETTABLE] = joined(groups, chosen.settable)
    policies[names.OPTIMIZED] = joined(groups, chosen.policies)
    estimates = {name: contest.estimate(policy) for name, policy in policies.items()}
    # A cache resource that is free to create can beat even an ideal cache's first request.
    ideal = contest.estimate("ideal", ranged=False)
    cheapest = min(each.cost().value for each in estimates.values())
    if ideal.total is not None and ideal.cost().value <= cheapest + verdict.NOISE:
        estimates[names.BOUND] = ideal
    return estimates


def _tested(name: str, estimate: Estimate, now: Estimate, chosen: Chosen) -> Tested:
    earlier = chosen.earlier.cost(estimate.policy)
    return Tested(
        name,
        estimate.policy,
        *Figures.of(estimate.total, estimate.cost(), now.total, now.cost()),
        earlier_cost=rounded(earlier) if earlier < math.inf else None,
    )


def _choice(contest: Contest, chosen: Chosen, number: int, today: str) -> Choice:
    group, text, settable = contest.groups[number], chosen.policies[number], chosen.settable[number]
    now, best, own = (
        contest.estimate(policy).cost(number)
        for policy in (
            contest.today,
            joined(contest.groups, chosen.policies),
            joined(contest.groups, chosen.settable),
        )
    )
    policy = Policy.parse(text)
    return Choice(
        group=group,
        today=today,
        cost=now.value,
        policy=text,
        saving=now.minus(best),
        simpler=chosen.simpler[number],
        fields=request_fields(group.routes[0], policy),
        steps=steps(policy, today),
        settable_policy=settable,
        settable_saving=now.minus(own),
        settings=dict.fromkeys(_setting_names(group) if is_duration(settable) else (), settable),
    )


def _if_shared(contest: Contest, choice: Choice) -> float:
    if choice.policy != "none":
        return 0.0
    return saving_if_shared(contest.subject, choice.group, contest.estimator.compared)


def _setting_names(group: Group) -> list[str]:
    by_agent = (group.client and group.client.ttl_settings) or {}
    return [name for agent, name in by_agent.items() if group.agent in (None, agent)]


def _unseen(groups: list[Group], chosen: Chosen) -> list[str]:
    return [
        f"There is no earlier traffic for {group.title}, which therefore stays as it is."
        for group, seen in zip(groups, chosen.seen, strict=True)
        if not seen
    ]


def _assumptions(contest: Contest, estimates: dict[str, Estimate]) -> list[Assumption]:
    baseline = contest.baseline_run
    policies = PolicySet.parse(estimates[names.OPTIMIZED].policy).groups
    notes = [
        *contest.subject.trace.assumptions,
        *(note for each in estimates.values() for note in each.assumptions),
        *[_PINGS] * any(policy.keep_alive for _, policy in policies),
        *baseline.pricer.ledger(baseline.rows.trace).assumptions,
    ]
    return list(dict.fromkeys(notes))
