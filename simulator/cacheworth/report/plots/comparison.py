"""Policies side by side."""

from collections.abc import Sequence
from typing import Final

import numpy as np
from matplotlib.axes import Axes

from cacheworth.analysis.compare.result import Comparison, Ranked
from cacheworth.analysis.replay import Simulation
from cacheworth.model.arrays import Floats
from cacheworth.model.errors import InputError
from cacheworth.model.policy import PolicySet
from cacheworth.report.figures import counted
from cacheworth.report.plots import ledger
from cacheworth.report.plots.bars import Bar, cost_bars, scale_limit
from cacheworth.report.plots.canvas import BLACK, dress, legend, say
from cacheworth.report.plots.gaps import idle_gaps
from cacheworth.report.plots.time_axis import TimeAxis
from cacheworth.report.views.comparison import is_today, scenario_label

MOST_LINES: Final = 4


def costs(result: Comparison, ax: Axes) -> None:
    bars = [
        Bar(
            scenario_label(result, row),
            row.total_cost,
            row.total_cost_low,
            row.total_cost_high,
            row.estimate.components,
        )
        for row in _with_today(result, result.scenarios)
    ]
    cost_bars(ax, _titled("Cost by policy", result), bars, result.currency, _scale(result))
    if result.ideal.total_cost is not None:
        bound = float(result.ideal.total_cost)
        ax.axvline(bound, color=BLACK, linestyle=":", linewidth=1.2, label="Ideal cache")
    legend(ax)


def cumulative(result: Comparison, ax: Axes, policies: Sequence[str] | None = None) -> None:
    """Today beside `policies`, or beside the cheapest few that cost something else."""
    rows = [r for r in _with_today(result, _rivals(result, policies)) if r.total_cost is not None]
    lines = {scenario_label(result, row): _per_round(row) for row in rows}
    _running(result, ax, "cost", lines, "The totals are unknown.")


def savings(result: Comparison, ax: Axes, policies: Sequence[str] | None = None) -> None:
    """Whether a saving builds up steadily, or comes from a few days."""
    today = _per_round(result.baseline)
    rows = [row for row in _rivals(result, policies) if row.saving is not None]
    lines = {scenario_label(result, row): today - _per_round(row) for row in rows}
    _running(result, ax, "saving", lines, "No other policy is known to change the cost by 0.1%.")


def timeline(result: Comparison, ax: Axes, policy: str | None = None) -> None:
    """Under `policy`, or as things are today."""
    row = result.baseline if policy is None else _named(result, policy)[0]
    title = f"Prompt tokens under {scenario_label(result, row)}"
    ledger.timeline(Simulation(row.caches, row.policy).ledger(), ax, title)


def gaps(result: Comparison, ax: Axes) -> None:
    policies = (p for row in result.scenarios for _, p in PolicySet.parse(row.policy).groups)
    tried = {policy.resource_ttl for policy in policies if policy.resource_ttl}
    idle_gaps(ax, result.scenarios[0].caches.subject, tried)


def _with_today(result: Comparison, rows: Sequence[Ranked]) -> list[Ranked]:
    return [*rows] if any(is_today(result, row) for row in rows) else [*rows, result.baseline]


def _running(
    result: Comparison, ax: Axes, subject: str, lines: dict[str, Floats], otherwise: str
) -> None:
    title = _titled(f"Cumulative {subject}", result)
    if not lines:
        say(ax, title, otherwise)
        return
    axis = TimeAxis(result.trace.seconds()[result.compared], ledger.LINE_BINS)
    compared = {name: costs[result.compared] for name, costs in lines.items()}
    ledger.running_costs(ax, axis, compared, result.currency)
    axis.mark(ax)
    dress(ax, title, axis.label, f"{subject.title()} so far ({result.currency})")
    legend(ax)


def _rivals(result: Comparison, policies: Sequence[str] | None) -> list[Ranked]:
    if policies is not None:
        return [row for policy in policies for row in _named(result, policy)]
    # A line that lay on another would show nothing.
    distinct: dict[float, Ranked] = {}
    for row in result.scenarios:
        distinct.setdefault(round(row.saving_share or 0, 3), row)
    rows = [row for share, row in distinct.items() if share]
    in_scale = [row for row in rows if float(row.total_cost or 0) < _scale(result)]
    return (in_scale or rows)[: MOST_LINES - 1]


def _scale(result: Comparison) -> float:
    rows = _with_today(result, result.scenarios)
    rest = [row for row in rows if row.policy != "none" or is_today(result, row)]
    dearest = max(row.total_cost or 0 for row in rows)
    return scale_limit([row.total_cost_high for row in rest], dearest)


def _named(result: Comparison, policy: str) -> list[Ranked]:
    if rows := [row for row in result.scenarios if row.policy == policy]:
        return rows
    known = ", ".join(dict.fromkeys(row.policy for row in result.scenarios))
    raise InputError(f"{policy!r} was not compared; choose from {known}")


def _per_round(row: Ranked) -> Floats:
    run = Simulation(row.caches, row.policy)
    costs = run.per_round(run.costs["total_cost"].floats)
    return np.bincount(run.subject.given_row, costs).astype(np.float64)


def _titled(title: str, result: Comparison) -> str:
    left_out = int((~result.compared).sum())
    return f"{title}, less {counted(left_out, 'unpriced round')}" if left_out else title


PLOTS: Final = {
    "costs": costs,
    "cumulative": cumulative,
    "savings": savings,
    "timeline": timeline,
    "gaps": gaps,
}
