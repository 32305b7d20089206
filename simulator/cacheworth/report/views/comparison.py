"""`compare`: the verdict, the ranking, and what to measure it against."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cacheworth.model.wording import percent
from cacheworth.report.blocks import Column, Notes, Paragraph, Table, Verdict, View, facts, labels
from cacheworth.report.figures import Money, counted, period
from cacheworth.report.views.remarks import assumed, by_policy, skipped_input

if TYPE_CHECKING:
    from cacheworth.analysis.cluster.ranking import Row
    from cacheworth.analysis.compare.result import Comparison, Ranked
    from cacheworth.analysis.optimize.result import Tested


def view(result: "Comparison") -> View:
    return [Verdict(result.verdict), *findings(result), *caveats(result)]


def findings(result: "Comparison") -> View:
    money = Money(result.currency, [row.total_cost or row.saving for row in result.scenarios])
    return [_ranking(result, money), _yardsticks(result, money), _projection(result, money)]


def caveats(result: "Comparison") -> View:
    earned = {scenario_label(result, row): row.estimate.adjustments for row in result.scenarios}
    return [
        Notes("Adjustments", by_policy(earned), folded=True),
        Notes("Notes", result.notes),
        *skipped_input(result.skipped),
        assumed(result.assumptions),
    ]


def is_today(result: "Comparison", row: "Ranked") -> bool:
    return row.estimate is result.baseline.estimate


def changes_model(result: "Comparison") -> bool:
    return any(row.model != result.baseline.model for row in result.scenarios)


def policy_label(result: "Comparison", row: "Ranked") -> str:
    remark = " (today)" if is_today(result, row) else " (a bound)" * (row.policy == "ideal")
    return row.policy + remark


def scenario_label(result: "Comparison", row: "Ranked") -> str:
    named = changes_model(result) and row.model
    return policy_label(result, row) + (f" on {row.model}" if named else "")


def saving_columns(
    rows: Sequence["Ranked | Tested | Row"], today: Sequence[bool], money: Money
) -> list[Column]:
    """Blank on the rows that are `today`, against which the others save."""
    cells = {
        "Saving": [money(row.saving) for row in rows],
        "Share": [percent(row.saving_share) for row in rows],
        "Range of saving": [money.between(row.saving_low, row.saving_high) for row in rows],
    }
    return [
        Column(header, ["" if same else cell for same, cell in zip(today, column, strict=True)])
        for header, column in cells.items()
    ]


def _ranking(result: "Comparison", money: Money) -> Table:
    rows = result.scenarios
    keys = [labels("Policy", [policy_label(result, row) for row in rows])]
    if changes_model(result):
        keys.insert(0, labels("Model", [row.model or "as recorded" for row in rows]))
    columns = [
        Column("Cost", [money(row.total_cost) for row in rows]),
        *saving_columns(rows, [is_today(result, row) for row in rows], money),
    ]
    title = f"Cheapest first, over {counted(int(result.compared.sum()), 'round')}"
    real = [number for number, row in enumerate(rows) if row.policy != "ideal"]
    return Table(title, keys + columns, strong=real[:1], keys=len(keys))


def _yardsticks(result: "Comparison", money: Money) -> Table:
    elsewhere = f", on {result.ideal.model}" if result.ideal.model != result.baseline.model else ""
    rows = [
        ("Today, simulated the same way", result.baseline.total_cost),
        ("The recorded bill", result.recorded_cost),
        ("With no caching", result.cost_without_caching),
        (f"With an ideal cache{elsewhere} (a bound)", result.ideal.total_cost),
    ]
    return facts("", [(name, money(cost)) for name, cost in rows], figures=True)


def _projection(result: "Comparison", money: Money) -> Paragraph:
    projection = result.projection
    if projection is None:
        return Paragraph("")
    text = f"Extrapolated from {period(projection.span_seconds)} of traffic, 30 days"
    text += f" cost {money(projection.monthly_cost)} as things are"
    best = next((row for row in result.scenarios if row.policy != "ideal"), None)
    if best and best.monthly_saving and best.monthly_saving > 0:
        text += f", and {money(best.monthly_saving)} less with {scenario_label(result, best)}"
    return Paragraph(f"{text}.")
