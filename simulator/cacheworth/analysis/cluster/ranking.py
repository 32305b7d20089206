"""Policies ranked from their costs on each part of a trace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Final, NamedTuple, Self

import numpy as np
import pandas as pd

from cacheworth.accounting import money_text
from cacheworth.analysis.cluster.totals import one_currency
from cacheworth.analysis.compare.advice import WORTH_CHANGING
from cacheworth.analysis.compare.caveats import unstated_ttl
from cacheworth.analysis.compare.contest import Contest, with_known_output
from cacheworth.analysis.compare.estimates import Spread
from cacheworth.analysis.compare.result import MONEY_FIELDS, Figures
from cacheworth.analysis.compare.sharing import MAY_SHARE, understated
from cacheworth.analysis.compare.verdict import policy_name, saved
from cacheworth.analysis.replay import Subject
from cacheworth.analysis.replay.parts import merged_assumptions, narrowed
from cacheworth.model.displayed import Printed
from cacheworth.model.errors import InputError
from cacheworth.model.notes import Assumption, Skipped
from cacheworth.model.policy import PolicySet
from cacheworth.model.scenario import Scenario
from cacheworth.model.trace import Trace
from cacheworth.model.wording import listed, percent

TODAY: Final = "as-recorded"


class PartCost(NamedTuple):
    """One policy on the rounds of one part that can be priced as they were recorded."""

    total: Decimal | None
    cost: Spread
    currency: str
    tokens: int
    left_out_tokens: int
    assumptions: list[Assumption]
    absent_groups: set[str]
    may_share: bool
    """Caching might pay on a system prompt that the counts do not show."""
    ttl_warnings: list[str]

    @classmethod
    def of(cls, part: Trace, scenario: Scenario, policy: PolicySet) -> Self:
        contest = Contest(Subject(with_known_output(part), scenario))
        contest.compare_on(contest.priced)
        own, absent = narrowed(policy, contest.subject)
        estimate = contest.estimate(str(own) or TODAY)
        tokens = sum(np.maximum(part.counts(n), 0) for n in ("input_tokens", "output_tokens"))
        sizes = int(np.sum(tokens)), int(np.sum(tokens * ~contest.priced))
        notes = [*contest.subject.trace.assumptions, *estimate.assumptions]
        currency = contest.subject.pricer.currency
        cost = estimate.cost()
        is_today = str(policy) == TODAY  # The caveats are the part's, so one policy carries them.
        may_share = is_today and bool(understated(contest.subject, contest.groups))
        warnings = unstated_ttl(contest.subject) if is_today else []
        return cls(estimate.total, cost, currency, *sizes, notes, absent, may_share, warnings)


class Row(NamedTuple):
    """Savings are against the caching that was recorded."""

    policy: str
    total_cost: Decimal | None
    total_cost_low: Decimal | None
    total_cost_high: Decimal | None
    saving: Decimal | None
    saving_low: Decimal | None
    saving_high: Decimal | None
    saving_share: float | None


@dataclass(frozen=True)
class ClusterComparison(Printed):
    verdict: str
    scenarios: list[Row]
    """Cheapest first."""
    currency: str
    left_out_share: float
    assumptions: Sequence[Assumption]
    skipped: Sequence[Skipped]

    @classmethod
    def of(cls, costs: Mapping[str, Sequence[PartCost]], skipped: Sequence[Skipped]) -> Self:
        today = costs[TODAY]
        if not any(part.total for part in today):
            raise InputError("no round can be priced; `ledger` says why")
        currency = one_currency([part.currency for part in today if part.total])
        left_out = sum(part.left_out_tokens for part in today) / sum(part.tokens for part in today)
        sums = {policy: _added(parts) for policy, parts in costs.items()}
        rows = [Row(policy, *Figures.of(*sums[policy], *sums[TODAY])) for policy in costs]
        rows.sort(key=lambda row: (row.saving is None, -(row.saving or 0)))
        best = next(row.policy for row in rows if row.policy != "ideal")
        priced = {policy: cost for policy, (total, cost) in sums.items() if total is not None}
        said = [_advice(best, priced, currency)]
        if unpriced := [policy for policy in costs if policy not in priced]:
            said.append(f"There is no price for {listed(unpriced)}, which might cost less.")
        if any(part.may_share for part in today):
            said.append(MAY_SHARE)
        said[:0] = [f"In one part: {text}" for part in today for text in part.ttl_warnings][:1]
        if left_out:
            said.insert(0, f"Left out for want of a price: {percent(left_out)} of the tokens.")
        if damaged := sum(skip.damaged for skip in skipped):
            said.append(f"The figures are incomplete: {damaged:,} damaged records were skipped.")
        notes = (note for parts in costs.values() for part in parts for note in part.assumptions)
        return cls(" ".join(said), rows, currency, left_out, merged_assumptions(notes), skipped)

    @property
    def frame(self) -> pd.DataFrame:
        types = {"policy": "string"} | dict.fromkeys(Row._fields[1:], "Float64")
        return pd.DataFrame(self.scenarios, dtype=object).astype(types)

    def summary(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "scenarios": [
                row._asdict() | {name: money_text(getattr(row, name)) for name in MONEY_FIELDS}
                for row in self.scenarios
            ],
            "currency": self.currency,
            "left_out_share": self.left_out_share,
            "assumptions": [str(assumption) for assumption in self.assumptions],
            "skipped": [skip._asdict() for skip in self.skipped],
        }


def _added(parts: Sequence[PartCost]) -> tuple[Decimal | None, Spread]:
    totals = [part.total for part in parts if part.total is not None]
    doubts = {doubt for part in parts for doubt in part.cost.shifts}
    shifts = {d: sum(part.cost.shifts.get(d, 0.0) for part in parts) for d in sorted(doubts)}
    cost = Spread(sum(part.cost.value for part in parts), shifts)
    return sum(totals, Decimal()) if len(totals) == len(parts) else None, cost


def _advice(best: str, costs: Mapping[str, Spread], currency: str) -> str:
    now = costs[TODAY]
    gain = now.minus(costs[best])
    if gain.value <= WORTH_CHANGING * now.value:
        return f"Keep what you have: no policy tried saves more than {percent(WORTH_CHANGING)}."
    saving = saved(gain, now.value, currency)
    text = f"Of the policies tried, {policy_name(best)} saves most: {saving}."
    for rival in (name for name in costs if name not in (best, "ideal")):
        lead = costs[rival].minus(costs[best])
        if lead.low < -WORTH_CHANGING * now.value * (rival != TODAY):
            decider = max((falls := lead.falls()), key=lambda about: falls[about])
            close = f"Against {policy_name(rival)} it is too close to call"
            return f'{text} {close}; the assumption "{decider}" decides.'
    return text
