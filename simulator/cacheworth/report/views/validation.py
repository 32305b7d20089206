"""`validate`: predictions against what the provider reported."""

from typing import TYPE_CHECKING, Final

import pandas as pd

from cacheworth.report.blocks import Column, Table, Verdict, View, labels
from cacheworth.report.figures import UNKNOWN, Money, count
from cacheworth.report.views.ledger import key_text, short_source
from cacheworth.report.views.remarks import assumed, skipped_input

if TYPE_CHECKING:
    from cacheworth.analysis.validate import Validation

_SHARES: Final = {
    "reads_within_2_percent": "Read within 2%",
    "splits_within_5_percent": "Read and write within 5%",
}


def view(result: "Validation") -> View:
    return [
        Verdict(result.verdict),
        _providers(result.providers, result.currency),
        _worst(result.worst, result.currency),
        *skipped_input(result.skipped),
        assumed(result.assumptions),
    ]


def _providers(rows: pd.DataFrame, currency: str) -> Table:
    columns = [
        labels("Provider", list(map(key_text, rows["provider"]))),
        Column("Rounds", list(map(count, rows["rounds"]))),
        *_costs(rows, currency),
        Column("Error", [UNKNOWN if pd.isna(e) else f"{e:+.1%}" for e in rows["error"]]),
        *(Column(title, [f"{s:.1%}" for s in rows[name]]) for name, title in _SHARES.items()),
    ]
    return Table("Input cost by provider", columns)


def _worst(rows: pd.DataFrame, currency: str) -> Table:
    columns = [
        labels("Round", list(map(short_source, rows["source"]))),
        Column("Reported read", list(map(count, rows["reported_read"]))),
        Column("Predicted read", list(map(count, rows["predicted_read"]))),
        *_costs(rows, currency),
    ]
    return Table("Furthest off", columns)


def _costs(rows: pd.DataFrame, currency: str) -> list[Column]:
    money = Money(currency, rows["reported_cost"])
    return [
        Column(f"{side.title()} cost", list(map(money, rows[f"{side}_cost"])))
        for side in ("reported", "predicted")
    ]
