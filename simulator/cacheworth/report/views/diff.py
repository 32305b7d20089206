"""`diff`: the totals that changed, and the rounds that changed most."""

from typing import TYPE_CHECKING, Any

from cacheworth.model.ledger_columns import MONEY
from cacheworth.report.blocks import Column, Notes, Table, Verdict, View, labels
from cacheworth.report.figures import Money, count
from cacheworth.report.views.remarks import MOST_LISTED

if TYPE_CHECKING:
    from cacheworth.analysis.diff import Change, Diff


def view(result: "Diff", most: int = MOST_LISTED) -> View:
    changes = [change for change in result.totals.values() if change.before != change.after]
    amounts: list[Any] = [v for change in changes if change.column in MONEY for v in change[1:]]
    money = Money(result.currency, amounts)

    def shown(change: "Change", side: str) -> str:
        return (money if change.column in MONEY else count)(getattr(change, side))

    columns = [
        labels("Total", [change.column for change in changes]),
        Column("Before", [shown(change, "before") for change in changes]),
        Column("After", [shown(change, "after") for change in changes]),
        Column("Change", ["+" * ((c.amount or 0) > 0) + shown(c, "amount") for c in changes]),
        Column("%", ["" if c.percent is None else f"{c.percent:+,.1f}%" for c in changes]),
    ]
    rounds = list(map(str, result.rounds(most)))
    if more := result.differing_rounds - len(rounds):
        rounds.append(f"and {more:,} more")
    total = [row for row, change in enumerate(changes) if change.column == "total_cost"]
    return [
        Verdict(result.verdict),
        Table("", columns, strong=total),
        Notes("Rounds that changed most", rounds),
        Notes("Notes", result.notes),
    ]
