"""The entries of an explanation as tables: one row for each round and cause, or for each cause."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cacheworth.accounting import Amounts, grouped_sum, money
from cacheworth.accounting.bill import labelled
from cacheworth.analysis.explain.attribution import Entries
from cacheworth.analysis.explain.causes import CAUSES, MEANINGS, Cause, Changes
from cacheworth.analysis.explain.result import RankedCause
from cacheworth.analysis.replay import Subject
from cacheworth.model.arrays import UNKNOWN, Floats, Ints, members
from cacheworth.model.duration import format_duration
from cacheworth.model.trace import nullable


@dataclass(frozen=True)
class Misses:
    subject: Subject
    entries: Entries
    changes: Changes
    overdue: Floats
    quote: bool

    def frame(self) -> pd.DataFrame:
        entries, findings = self.entries, self.changes.findings
        rows, given_row = self.subject.rows, self.subject.given_row
        ledger = self.subject.pricer.ledger()
        against = given_row[rows[self.changes.against[self._round]]]
        columns = {
            "row": nullable(given_row[entries.row]),
            "request_id": ledger.column("request_id").astype("string").array.take(entries.row),
            "source": ledger.column("source").astype("string").array.take(entries.row),
            "cause": labelled(entries.cause, [str(cause) for cause in CAUSES]),
            "tokens": nullable(entries.tokens),
            "cost": _floats(entries.cost),
            "billed_cost": _floats(entries.billed),
            "expired_by": pd.array(self._expired_by, "Float64"),
            "diverged_at": labelled(self._finding, [each.where for each in findings]),
            "against_row": nullable(np.where(self._finding == UNKNOWN, UNKNOWN, against)),
            "detail": labelled(self._finding, [each.what for each in findings]),
        }
        if self.quote:
            columns["quote"] = labelled(self._finding, [each.quote for each in findings])
        return pd.DataFrame(columns)

    def ranked(self) -> list[RankedCause]:
        """Dearest first."""
        entries = self.entries
        cost, billed = (grouped_sum(units, entries.cause, len(CAUSES)) for units in entries[3:])
        gap = sum(cost.tolist())
        # A credit is no miss, so its round is not counted beside those that have one.
        paid = (entries.tokens > 0) | (entries.cost > 0)
        causes = [
            RankedCause(
                CAUSES[code],
                int(paid[places].sum()) or len(places),
                int(entries.tokens[places].sum()),
                money(cost[code]),
                int(cost[code]) / gap if gap > 0 else None,
                money(billed[code]),
                *self._detail(CAUSES[code], places),
            )
            for code, places in members(entries.cause)
        ]
        return sorted(causes, key=lambda each: -each.cost)

    def _detail(self, cause: Cause, places: Ints) -> tuple[str, str | None]:
        """A few words on a cause's entries, and the excerpt that goes with them."""
        late = self._expired_by[places]
        if len(late := late[~np.isnan(late)]):
            middle = _roughly(float(np.median(late)))
            return f"{'a median of ' * bool(np.ptp(late) >= 1)}{middle} past the TTL", None
        places = places[self._finding[places] != UNKNOWN]
        if not len(places):
            return MEANINGS[cause], None
        stakes = np.bincount(self._finding[places], self.entries.tokens[places])
        alike: dict[str, list[int]] = {}
        for number in np.flatnonzero(stakes).tolist():
            alike.setdefault(str(self.changes.findings[number]), []).append(number)
        text = max(alike, key=lambda text: stakes[alike[text]].sum())
        examples = [self.changes.findings[number] for number in alike[text]]
        quote = next((each.quote for each in examples if each.quote), None)
        return text + ", among others" * (len(alike) > 1), quote

    @cached_property
    def _round(self) -> Ints:
        round_of = np.zeros(len(self.subject.trace), np.int64)
        round_of[self.subject.rows] = np.arange(len(self.subject))
        return round_of[self.entries.row]

    @cached_property
    def _finding(self) -> Ints:
        is_change = self.changes.cause[self._round] == self.entries.cause
        return np.where(is_change, self.changes.finding[self._round], UNKNOWN)

    @cached_property
    def _expired_by(self) -> Floats:
        overdue = self.overdue[self._round].round(3)
        return np.where((self.entries.cause == Cause.EXPIRED.code) & (overdue > 0), overdue, np.nan)


def _roughly(seconds: float) -> str:
    unit = 1 if seconds < 600 else 60 if seconds < 36_000 else 3600
    return format_duration(max(round(seconds / unit), 1) * unit)


def _floats(units: Ints) -> pd.arrays.FloatingArray:
    values = Amounts(units, np.ones(len(units), np.bool_)).floats
    return pd.arrays.FloatingArray(values, np.isnan(values))
