"""Our costs beside those that the log itself states."""

from dataclasses import dataclass
from decimal import Decimal
from pathlib import PurePath
from typing import Any, Final, Self

import numpy as np
import pandas as pd

from cacheworth.accounting.amounts import Costs, money, money_text
from cacheworth.accounting.evidence import count_of
from cacheworth.accounting.rows import Rows
from cacheworth.model.wording import amount

_NAMES: Final = ("source", "request_id", "model")
_AMOUNTS: Final = ("ours", "theirs", "difference")


@dataclass(frozen=True, eq=False)
class Reconciliation:
    currency: str
    rounds: int
    """The rounds that have both costs; the totals cover these alone."""
    unpriced: int
    """The rounds that have a cost in the log and none of ours."""
    matching: int
    """The rounds where ours is within 1% of the log's."""
    ours: Decimal
    theirs: Decimal
    largest: list[dict[str, Any]]
    """The rounds that differ most, the largest difference first."""

    @classmethod
    def of(cls, costs: Costs, rows: Rows, top: int) -> Self:
        ours, theirs = costs["total_cost"], costs["reported_cost"]
        gap = ours - theirs
        size = np.abs(gap.units)
        matching = gap.known & (size <= np.abs(theirs.units) // 100)
        differing = np.flatnonzero(size)
        largest = []
        for row in differing[np.argsort(-size[differing], kind="stable")[:top]].tolist():
            names = {name: rows.column(name, slice(row, row + 1)).iloc[0] for name in _NAMES}
            amounts = (money(each.units[row]) for each in (ours, theirs, gap))
            largest.append(
                {name: None if pd.isna(value) else value for name, value in names.items()}
                | dict(zip(_AMOUNTS, amounts, strict=True))
            )
        return cls(
            rows.currency,
            int(np.count_nonzero(gap.known)),
            int(np.count_nonzero(theirs.known & ~ours.known)),
            int(np.count_nonzero(matching)),
            ours.total(gap.known),
            theirs.total(gap.known),
            largest,
        )

    @property
    def share_matching(self) -> float | None:
        return self.matching / self.rounds if self.rounds else None

    @property
    def frame(self) -> pd.DataFrame:
        """The rounds that differ most."""
        types = dict.fromkeys(_NAMES, "string") | dict.fromkeys(_AMOUNTS, "Float64")
        return pd.DataFrame(self.largest, columns=list(types), dtype=object).astype(types)

    def summary(self) -> dict[str, Any]:
        return {
            "rounds": self.rounds,
            "unpriced_rounds": self.unpriced,
            "within_1_percent": self.matching,
            "share_within_1_percent": self.share_matching,
            "ours": money_text(self.ours),
            "theirs": money_text(self.theirs),
            "largest_differences": [
                row | {name: money_text(row[name]) for name in _AMOUNTS} for row in self.largest
            ],
        }

    def __str__(self) -> str:
        ours, theirs = (amount(total, self.currency) for total in (self.ours, self.theirs))
        text = (
            f"The log states {theirs} for {count_of(self.rounds)} priced here at {ours}; "
            f"{self.matching:,} agree within 1%."
        )
        if self.matching == self.rounds:
            return text
        rows = (
            f"{PurePath(row['source'] or row['model'] or '').name} "
            f"({row['ours']:.6f} here, {row['theirs']:.6f} in the log)"
            for row in self.largest[:3]
        )
        return f"{text} Furthest apart: {', '.join(rows)}."
