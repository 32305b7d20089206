"""What is left of ledgers that stay on their workers: totals, which add up exactly."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from cacheworth.accounting import Ledger, Totals
from cacheworth.accounting.totals import Groups, grouping, groups_json, totals_frame
from cacheworth.analysis.replay.parts import merged_assumptions
from cacheworth.model.arrays import members
from cacheworth.model.displayed import Printed
from cacheworth.model.errors import InputError
from cacheworth.model.ledger_columns import LOGGED_CURRENCY, MONEY, TOKENS
from cacheworth.model.notes import Assumption, Skipped


@dataclass(frozen=True)
class ClusterTotals(Printed):
    totals: Totals
    groups: Groups | None
    currency: str
    unknown_reasons: Counter[str]
    adjustments: Counter[str]
    assumptions: Sequence[Assumption]
    skipped: Sequence[Skipped] = ()

    @classmethod
    def of(cls, ledger: Ledger, by: Sequence[str]) -> Self:
        groups = ledger.grouped(by) if by else None
        remarks = Counter(ledger.unknown_reasons), ledger.adjustment_counts
        return cls(ledger.totals(), groups, ledger.currency, *remarks, ledger.assumptions)

    @classmethod
    def added(cls, parts: Sequence[Self], skipped: Sequence[Skipped]) -> Self:
        groups = [part.groups for part in parts if part.groups]
        return cls(
            Totals.added([part.totals for part in parts]),
            _regrouped(groups) if groups else None,
            one_currency([p.currency for p in parts if any(p.totals.known[n] for n in MONEY)]),
            sum((part.unknown_reasons for part in parts), Counter()),
            sum((part.adjustments for part in parts), Counter()),
            merged_assumptions(note for part in parts for note in part.assumptions),
            skipped,
        )

    @property
    def frame(self) -> pd.DataFrame:
        """The totals of each group, or else one row for everything."""
        keys, totals = self.groups or (pd.DataFrame({"group": ["all"]}), [self.totals])
        return totals_frame(keys, totals, TOKENS + MONEY)

    def summary(self) -> dict[str, Any]:
        """The keys of a ledger's summary that totals alone can give."""
        summary = self.totals.as_json() | {
            "assumptions": [str(assumption) for assumption in self.assumptions],
            "skipped": [skip._asdict() for skip in self.skipped],
            "currency": self.currency,
            "incomplete": any(skip.damaged for skip in self.skipped),
            "unknown_reasons": dict(self.unknown_reasons.most_common()),
        }
        return summary | ({"groups": groups_json(*self.groups)} if self.groups else {})


def one_currency(currencies: list[str]) -> str:
    if len(found := sorted(set(currencies))) > 1:
        raise InputError(
            f"the models are priced in {' and '.join(found)}, and currencies are never mixed; "
            "convert with --currency and --exchange-rate"
        )
    return found[0] if found else LOGGED_CURRENCY


def _regrouped(parts: list[Groups]) -> Groups:
    keys = pd.concat([keys for keys, _ in parts], ignore_index=True)
    totals = [each for _, groups in parts for each in groups]
    group, distinct = grouping([keys[name] for name in keys.columns])
    return distinct, [Totals.added([totals[row] for row in rows]) for _, rows in members(group)]
