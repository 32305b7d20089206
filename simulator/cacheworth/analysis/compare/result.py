"""The result of `compare`."""

from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from cacheworth.accounting import Ledger, money_text
from cacheworth.analysis.compare.advice import Advice
from cacheworth.analysis.compare.estimates import COMPONENTS, Estimate, Spread
from cacheworth.analysis.replay import Caches, Simulation
from cacheworth.model.arrays import Bools
from cacheworth.model.displayed import Displayed
from cacheworth.model.notes import Assumption, Skipped
from cacheworth.model.scenario import Scenario
from cacheworth.model.trace import Trace

MONEY_FIELDS = (
    *("total_cost", "total_cost_low", "total_cost_high"),
    *("saving", "saving_low", "saving_high"),
)


class Ranked(NamedTuple):
    """One policy on one model. Savings are against what is done today."""

    policy: str
    model: str | None
    """None for a trace of several models, each as recorded."""
    total_cost: Decimal | None
    total_cost_low: Decimal | None
    total_cost_high: Decimal | None
    saving: Decimal | None
    saving_low: Decimal | None
    saving_high: Decimal | None
    saving_share: float | None
    monthly_saving: Decimal | None
    estimate: Estimate
    caches: Caches

    def summary(self) -> dict[str, Any]:
        return {
            "policy": self.policy,
            "model": self.model,
            **{name: money_text(getattr(self, name)) for name in MONEY_FIELDS},
            "saving_share": self.saving_share,
            "monthly_saving": money_text(self.monthly_saving),
            "read_share": self.estimate.read_share,
            "components": {name: money_text(c) for name, c in self.estimate.components.items()},
            "adjustments": self.estimate.adjustments,
        }


class Projection(NamedTuple):
    """Thirty days at the pace of the trace."""

    span_seconds: float
    monthly_cost: Decimal | None


@dataclass(frozen=True, repr=False)
class Comparison(Displayed):
    verdict: str
    scenarios: list[Ranked]
    """Cheapest first."""
    baseline: Ranked
    """What is done today, simulated the same way."""
    ideal: Ranked
    """A bound that no real cache reaches."""
    advice: list[Advice]
    recorded_cost: Decimal | None
    cost_without_caching: Decimal | None
    currency: str
    projection: Projection | None
    left_out_share: float
    """Of the trace's tokens, in rounds that could not be priced."""
    notes: list[str]
    assumptions: list[Assumption]
    scenario: Scenario
    trace: Trace
    compared: Bools = field(repr=False)
    """The trace's rounds that the figures cover."""

    def __repr__(self) -> str:
        return str(self)

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        return self.trace.skipped

    @cached_property
    def frame(self) -> pd.DataFrame:
        """One row for each scenario, cheapest first."""
        rows = [
            {name: getattr(row, name) for name in ("policy", "model", *MONEY_FIELDS)}
            | {"saving_share": row.saving_share, "monthly_saving": row.monthly_saving}
            | {"read_share": row.estimate.read_share}
            | {f"{name}_cost": row.estimate.components[name] for name in COMPONENTS}
            for row in self.scenarios
        ]
        frame = pd.DataFrame(rows)
        numbers = {
            name: frame[name].astype(np.float64).astype("Float64") for name in frame.columns[2:]
        }
        return frame.astype({"policy": "string", "model": "string"}).assign(**numbers)

    def ledger(self, policy: str | None = None, model: str | None = None) -> Ledger:
        """The rounds under one of the scenarios; by default, the cheapest."""
        rows = [row for row in self.scenarios if model in (None, row.model)] or [self.baseline]
        row = next((row for row in rows if policy in (None, row.policy)), rows[0])
        return Simulation(row.caches, policy or row.policy).ledger()

    def report(self, path: str | Path) -> None:
        """Write one self-contained HTML page."""
        from cacheworth import report

        report.write_page(self, path)

    def summary(self) -> dict[str, Any]:
        """As JSON values: money is a decimal string, and unknown is None."""
        projection = self.projection and {
            "span_days": round(self.projection.span_seconds / 86400, 3),
            "monthly_cost": money_text(self.projection.monthly_cost),
        }
        return {
            "verdict": self.verdict,
            "scenarios": [row.summary() for row in self.scenarios],
            "baseline": self.baseline.summary(),
            "recorded_cost": money_text(self.recorded_cost),
            "cost_without_caching": money_text(self.cost_without_caching),
            "ideal_cost": money_text(self.ideal.total_cost),
            "currency": self.currency,
            "advice": [_advice_summary(advice) for advice in self.advice],
            "projection": projection,
            "rounds": len(self.trace),
            "rounds_left_out": int((~self.compared).sum()),
            "left_out_share": self.left_out_share,
            "notes": self.notes,
            "assumptions": [str(assumption) for assumption in self.assumptions],
            "skipped": [skip._asdict() for skip in self.skipped],
            "config_hash": self.scenario.config_hash,
        }


def rounded(value: float) -> Decimal:
    """A figure that rests on assumptions, as money."""
    return Decimal(f"{round(value, 9) + 0.0:.9f}".rstrip("0"))


def ranged(
    value: Decimal | None, spread: Spread
) -> tuple[Decimal | None, Decimal | None, Decimal | None]:
    """An exact figure, with the low and high that its spread gives it."""
    if value is None:
        return None, None, None
    down, up = spread.low - spread.value, spread.high - spread.value
    return value, value + rounded(down), value + rounded(up)


class Figures(NamedTuple):
    """What every result's row says of a policy, in this order."""

    total_cost: Decimal | None
    total_cost_low: Decimal | None
    total_cost_high: Decimal | None
    saving: Decimal | None
    saving_low: Decimal | None
    saving_high: Decimal | None
    saving_share: float | None

    @classmethod
    def of(cls, total: Decimal | None, cost: Spread, now: Decimal | None, was: Spread) -> Self:
        """`now` and `was` are today's total and cost, against which it saves."""
        saving = None if total is None or now is None else now - total
        share = float(saving / now) if saving is not None and now else None
        return cls(*ranged(total, cost), *ranged(saving, was.minus(cost)), share)


def _advice_summary(advice: Advice) -> dict[str, Any]:
    saving = advice.saving
    figures = {"saving": saving.value, "saving_low": saving.low, "saving_high": saving.high}
    return {
        "group": advice.group.selector,
        "action": advice.action,
        "today": advice.today,
        "policy": advice.policy,
        **{name: money_text(rounded(value)) for name, value in figures.items()},
        "saving_if_shared": money_text(rounded(advice.saving_if_shared)),
        "rival": advice.rival,
        "decided_by": advice.decided_by,
    }
