"""The ledger: one row for each round, with its tokens and what they cost."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Final, overload

import msgspec
import numpy as np
import pandas as pd

from cacheworth.accounting.amounts import Amounts, Columns, Costs
from cacheworth.accounting.charges import NO_CACHED_COUNT, NO_WRITE_COUNT
from cacheworth.accounting.evidence import count_of
from cacheworth.accounting.files import write_slices
from cacheworth.accounting.rates import UNKNOWN_MODEL
from cacheworth.accounting.reconciliation import Reconciliation
from cacheworth.accounting.rows import FINDINGS, Rows
from cacheworth.accounting.totals import (
    PERIODS,
    Groups,
    Totals,
    grouping,
    groups_json,
    period,
    totals_frame,
)
from cacheworth.model.adjustments import SEPARATOR
from cacheworth.model.displayed import Displayed
from cacheworth.model.errors import InputError
from cacheworth.model.ledger_columns import LEDGER_COLUMNS, MONEY, NOTES_KEY, TOKENS
from cacheworth.model.notes import Assumption, Skipped
from cacheworth.model.trace import Trace

By = str | Sequence[str]
SLICE_ROWS: Final = 2**17


class Ledger(Displayed):
    """What a trace costs. Build one with `Pricer.ledger`, `Ledger.load` or `Ledger.concat`."""

    def __init__(
        self,
        trace: Trace,
        costs: Costs,
        currency: str,
        finding: Callable[[str], Any],
        assumptions: tuple[Assumption, ...] = (),
        price_rows: Callable[[slice], "Ledger"] | None = None,
    ) -> None:
        """`finding` gives the resolved provider, the cache status or the unknown reason.
        `price_rows` gives a ledger of some rows alone, so that a long one is never held whole."""
        self.trace = trace
        self.costs = costs
        self.currency = currency
        self.assumptions = assumptions
        self.config_hash: str | None = None
        self._rows = Rows(trace, currency, finding)
        self._price_rows = price_rows

    @classmethod
    def concat(cls, ledgers: Sequence["Ledger"]) -> "Ledger":
        """The rounds of several ledgers in one, without pricing them again."""
        currencies = sorted({ledger.currency for ledger in ledgers})
        if len(currencies) != 1:
            found = " and ".join(currencies) or "none"
            raise InputError(f"ledgers can be joined only in one currency; found {found}")
        findings = [Trace.from_columns({n: each.column(n) for n in FINDINGS}) for each in ledgers]
        joined = cls(
            Trace.concat([ledger.trace for ledger in ledgers]),
            Costs(lambda name: Amounts.concat([ledger.costs[name] for ledger in ledgers])),
            currencies[0],
            Trace.concat(findings).frame.__getitem__,
            tuple(dict.fromkeys(note for ledger in ledgers for note in ledger.assumptions)),
        )
        if len({ledger.config_hash for ledger in ledgers}) == 1:
            joined.config_hash = ledgers[0].config_hash
        return joined

    @classmethod
    def load(cls, path: str | Path) -> "Ledger":
        """A ledger that `write` wrote, with its costs as they stand."""
        from cacheworth.accounting.loading import load

        stored = load(path)
        ledger = cls(
            stored.trace,
            Costs(stored.amounts.__getitem__),
            stored.currency,
            stored.findings.frame.__getitem__,
            tuple(stored.notes.get("assumptions", ())),
        )
        ledger.config_hash = stored.notes.get("config_hash")
        return ledger

    def __len__(self) -> int:
        return len(self.trace)

    def __repr__(self) -> str:
        cost = self.costs["total_cost"]
        unknown = np.count_nonzero(~cost.known)
        beside = f" and {count_of(unknown)} of unknown cost" if unknown else ""
        return f"<Ledger: {count_of(len(self))}, {cost.total():f} {self.currency}{beside}>"

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        return self.trace.skipped

    @cached_property
    def columns(self) -> list[str]:
        """The fixed columns, the user's own, then any that sets some round's price apart."""
        return [*LEDGER_COLUMNS, *self._rows.extras, *self._rows.price_conditions()]

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The rows, with nullable types and money as Float64. `totals` adds them up exactly."""
        columns = {name: _nullable(self.column(name)) for name in self.columns}
        return pd.DataFrame(columns, copy=False)

    def column(self, name: str) -> "pd.Series[Any]":
        """One column, without building the whole frame. Labels are categories."""
        if name not in MONEY:
            return self._rows.column(name)
        amounts = self.costs[name]
        return pd.Series(pd.arrays.FloatingArray(amounts.floats, ~amounts.known), name=name)

    @overload
    def totals(self, by: None = None) -> Totals: ...
    @overload
    def totals(self, by: By) -> pd.DataFrame: ...
    def totals(self, by: By | None = None) -> Totals | pd.DataFrame:
        """Exact totals, null if any round's part is.

        `by` is one or more columns, or `hour`, `day`, `week` or `month` in UTC. It gives a frame
        indexed by those keys, null keys included, with money as Decimal.
        """
        if not by:
            return self._totals
        keys, totals = self.grouped(by)
        return totals_frame(keys, totals, TOKENS + MONEY)

    def grouped(self, by: By) -> Groups:
        names = dict.fromkeys([by] if isinstance(by, str) else by)
        groups, keys = grouping([self._key(name) for name in names])
        totals = Totals.by_group(self._parts(TOKENS + MONEY), groups, len(keys))
        return pd.DataFrame({name: _nullable(keys[name]) for name in keys}), totals

    def summary(self, by: By | None = None) -> dict[str, Any]:
        """The totals and what qualifies them, as JSON values: money is a decimal string."""
        summary = self._totals.as_json() | {
            "assumptions": [str(assumption) for assumption in self.assumptions],
            "skipped": [skip._asdict() for skip in self.skipped],
            "currency": self.currency,
            "incomplete": any(skip.damaged for skip in self.skipped),
            "unknown_reasons": self.unknown_reasons,
            "notes": self.notes,
        }
        if self._has_reported_cost:
            summary["reconciliation"] = self.reconcile().summary()
        if self.config_hash is not None:
            summary["config_hash"] = self.config_hash
        if by:
            summary["groups"] = groups_json(*self.grouped(by))
        return summary

    def reconcile(self, top: int = 10) -> Reconciliation:
        """Our costs beside the log's own, with the `top` rounds that differ most."""
        return Reconciliation.of(self.costs, self._rows, top)

    def metrics(self) -> str:
        """The totals by provider and model, in Prometheus's text format."""
        from cacheworth.accounting.metrics import LABELS, metrics_text

        damaged = sum(skip.damaged for skip in self.skipped)
        return metrics_text(*self.grouped(LABELS), self.currency, damaged)

    def write(self, path: str | Path) -> None:
        """Write the rows, with exact money, to a `.csv`, `.jsonl` or `.parquet` file."""
        notes = {name: getattr(self, name) for name in ("assumptions", "skipped", "config_hash")}
        names = dict.fromkeys([*self.columns, *self._rows.replay_conditions()])
        write_slices(self._parts(list(names)), path, {NOTES_KEY: msgspec.json.encode(notes)})

    def _parts(self, names: Sequence[str]) -> Iterator[Columns]:
        """Some columns, a slice of rows at a time."""
        for start in range(0, max(len(self), 1), SLICE_ROWS):
            part, rows = self, slice(start, start + SLICE_ROWS)
            if self._price_rows is not None and len(self) > SLICE_ROWS:
                part, rows = self._price_rows(rows), slice(None)
            yield {
                name: part.costs[name][rows] if name in MONEY else part._rows.column(name, rows)
                for name in names
            }

    @cached_property
    def unknown_reasons(self) -> dict[str, int]:
        """How many rounds have each `unknown_reason`, most first."""
        counts: Counter[str] = Counter()
        if self._totals["net_savings"] is None:
            for part in self._parts(["unknown_reason"]):
                found = pd.Series(part["unknown_reason"]).value_counts()
                counts.update({str(reason): rounds for reason, rounds in found.items()})
        return dict((+counts).most_common())

    @property
    def adjustment_counts(self) -> Counter[str]:
        """How many rounds carry each adjustment."""
        rounds: Counter[str] = Counter()
        if "adjustments" in self.trace.frame:
            for cell, number in self.column("adjustments").value_counts().items():
                rounds.update(dict.fromkeys(str(cell).split(SEPARATOR), int(number)))
        return rounds

    @property
    def notes(self) -> list[str]:
        """What the totals leave out, what would fill it in, and how they compare with the log's."""
        notes = []
        if damaged := sum(skip.damaged for skip in self.skipped):
            notes.append(
                f"The totals are incomplete: {damaged:,} damaged "
                f"{'record was' if damaged == 1 else 'records were'} skipped."
            )
        curable = {NO_CACHED_COUNT, NO_WRITE_COUNT}
        reasons = self.unknown_reasons
        if absent := sum(n for reason, n in reasons.items() if set(reason.split("; ")) <= curable):
            notes.append(
                f"A cache count is absent on {count_of(absent)}. If your provider leaves out "
                "zeros, as Gemini's native API appears to, --absent-as-zero prices them."
            )
        if unlisted := [reason for reason in reasons if UNKNOWN_MODEL in reason]:
            models = self.column("model")[self.column("unknown_reason").isin(unlisted)].unique()
            named = ", ".join(map(str, models[:5])) + (" and others" if len(models) > 5 else "")
            notes.append(f"The price table lacks {named}; give rates with --prices FILE.")
        if self._has_reported_cost and (reconciled := self.reconcile()).rounds:
            notes.append(str(reconciled))
        return notes

    @property
    def _has_reported_cost(self) -> bool:
        return self._totals.unknown_rounds["reported_cost"] < len(self)

    @cached_property
    def _totals(self) -> Totals:
        return Totals.of(self._parts(TOKENS + MONEY))

    def _key(self, name: str) -> "pd.Series[Any]":
        if self._rows.has(name):
            return self.column(name)
        if name in PERIODS:
            return period(self.column("timestamp"), name)
        known = ", ".join([*PERIODS, *map(str, self.columns)])
        raise InputError(f"cannot total by {name!r}; choose from {known}")


def _nullable(column: "pd.Series[Any]") -> "pd.Series[Any]":
    if isinstance(column.dtype, pd.CategoricalDtype):
        labels = _nullable(column.cat.categories.to_series()).array
        return pd.Series(labels.take(column.cat.codes.to_numpy(), allow_fill=True))
    if isinstance(column.dtype, pd.StringDtype):
        return column.astype("string")
    return column.astype("Float64") if column.dtype.kind == "f" else column.convert_dtypes()
