"""Chooses each group's policy, seeing only the earlier traffic."""

import math
from dataclasses import dataclass, replace
from typing import Final

import numpy as np

from cacheworth.analysis.compare.groups import Group, group_of_rows
from cacheworth.analysis.optimize.search import Search, Trials
from cacheworth.analysis.replay import Subject
from cacheworth.model.arrays import Bools
from cacheworth.model.policy import for_group
from cacheworth.model.progress import tracked

RUNNERS_UP: Final = 4
"""Of each group's policies, how many are tried again where groups share cache entries."""


@dataclass(frozen=True)
class Chosen:
    """Lists have one entry for each group."""

    policies: list[str]
    settable: list[str]
    simpler: list[str | None]
    seen: list[bool]
    """The group has earlier traffic."""
    tried: int
    earlier: Trials


def choose(subject: Subject, groups: list[Group], today: list[str], earlier: Bools) -> Chosen:
    group_of = group_of_rows(subject, groups)
    searches: dict[int, Search] = {}
    for number in tracked(range(len(groups)), "Searching policies"):
        own = earlier & (group_of == number)
        if own[subject.rows].any():
            searches[number] = Search(_part(subject, own), groups[number], today[number])
    alone = len(groups) == 1 and 0 in searches and (group_of[earlier] == 0).all()
    together = searches[0] if alone else Trials(_part(subject, earlier))

    policies, settable = (["as-recorded"] * len(groups) for _ in range(2))
    for number, search in searches.items():
        policies[number] = search.best
    if len(searches) > 1:
        policies = _reconciled(together, groups, searches, policies)
    simpler: list[str | None] = [None] * len(groups)
    for number, search in searches.items():
        group, settable[number] = groups[number], policies[number]
        if group.client:
            offered = group.ttls() if group.setting else []
            settable[number] = search.cheapest([today[number], "as-recorded", *offered])
        else:
            simpler[number] = search.simpler_than(policies[number])
    seen = [number in searches for number in range(len(groups))]
    tried = sum(len(search.costs) for search in searches.values())
    return Chosen(policies, settable, simpler, seen, tried, together)


def joined(groups: list[Group], policies: list[str]) -> str:
    """One policy that gives each group its own."""
    if len(set(policies)) == 1:
        return policies[0]
    pairs = zip(groups, policies, strict=True)
    return ";".join(
        for_group(group.selector, text) for group, text in pairs if text != "as-recorded"
    )


def _part(subject: Subject, rounds: Bools) -> Subject:
    if rounds.all():
        return subject
    trace = subject.logged
    if trace.bodies is not None and not subject.moved:
        trace = replace(trace, prompts=subject.prompts)  # Spares parsing the bodies again.
    already_compacted = subject.scenario.model_copy(update={"compaction": None})
    return Subject(trace.take(np.flatnonzero(rounds)), already_compacted, subject.known)


def _reconciled(
    together: Trials, groups: list[Group], searches: dict[int, Search], apart: list[str]
) -> list[str]:
    """Groups on one model may read what others wrote, which a search of each alone cannot see."""

    def cost(policies: list[str]) -> float:
        return together.cost(joined(groups, policies))

    def with_policy(policies: list[str], policy: str, numbers: list[int]) -> list[str]:
        able = [n for n in numbers if searches[n].costs.get(policy, math.inf) < math.inf]
        return [policy if n in able else kept for n, kept in enumerate(policies)]

    stock = ["as-recorded", "none", "default", *(p for g in groups for p in g.stock_policies())]
    uniform = [
        with_policy(apart, policy, list(searches)) for policy in dict.fromkeys(stock + apart)
    ]
    best = min([apart, *uniform], key=cost)
    if math.isclose(cost(best), sum(search.cost(search.best) for search in searches.values())):
        return best
    while True:
        others = [
            with_policy(best, policy, [number])
            for number, search in searches.items()
            for policy in search.ranked[:RUNNERS_UP]
        ]
        if (better := min([best, *others], key=cost)) == best:
            return best
        best = better
