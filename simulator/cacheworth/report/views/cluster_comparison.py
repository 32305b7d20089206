"""`compare` on a cluster."""

from typing import TYPE_CHECKING

from cacheworth.analysis.cluster.ranking import TODAY
from cacheworth.report.blocks import Column, Table, Verdict, View, labels
from cacheworth.report.figures import Money
from cacheworth.report.views.comparison import saving_columns
from cacheworth.report.views.remarks import assumed, skipped_input

if TYPE_CHECKING:
    from cacheworth.analysis.cluster import ClusterComparison


def view(result: "ClusterComparison") -> View:
    rows = result.scenarios
    money = Money(result.currency, [row.total_cost for row in rows])
    columns = [
        labels("Policy", [row.policy + " (today)" * (row.policy == TODAY) for row in rows]),
        Column("Cost", [money(row.total_cost) for row in rows]),
        *saving_columns(rows, [row.policy == TODAY for row in rows], money),
    ]
    return [
        Verdict(result.verdict),
        Table("Cheapest first", columns),
        *skipped_input(result.skipped),
        assumed(result.assumptions),
    ]
