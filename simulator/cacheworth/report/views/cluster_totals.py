"""`ledger` and `simulate` on a cluster."""

from typing import TYPE_CHECKING

from cacheworth.report.blocks import Notes, View
from cacheworth.report.views.ledger import figures
from cacheworth.report.views.remarks import assumed, by_rounds, skipped_input

if TYPE_CHECKING:
    from cacheworth.analysis.cluster import ClusterTotals


def view(result: "ClusterTotals") -> View:
    return [
        *figures(result.totals, result.groups, result.currency, result.skipped),
        Notes("Why figures are unknown", by_rounds(result.unknown_reasons)),
        Notes("Adjustments", by_rounds(result.adjustments), folded=True),
        *skipped_input(result.skipped),
        assumed(result.assumptions),
    ]
