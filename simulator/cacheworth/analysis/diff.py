"""What changed between two ledgers: in each total, and round by round."""

import re
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any, Final, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from cacheworth.accounting import Amounts, Ledger, money, money_text
from cacheworth.accounting.evidence import count_of
from cacheworth.analysis.inputs import ScenarioLike
from cacheworth.analysis.ledgers import ledger
from cacheworth.model.arrays import UNKNOWN, Bools, Ints
from cacheworth.model.displayed import Displayed
from cacheworth.model.errors import InputError
from cacheworth.model.ledger_columns import MONEY, TOKENS
from cacheworth.model.wording import amount, percent

ROUNDS_SHOWN: Final = 5
_HEAD_BYTES: Final = 2**13
_LABELS: Final = ("model", "kind", "cache_status")

Value = Decimal | int | str | None


class Change(NamedTuple):
    """One column's value on each side. None is unknown."""

    column: str
    before: Value
    after: Value

    @property
    def amount(self) -> Decimal | int | None:
        if isinstance(self.before, Decimal | int) and isinstance(self.after, Decimal | int):
            return self.after - self.before
        return None

    @property
    def percent(self) -> float | None:
        """Of `before`, from which a change of 0 has no percentage."""
        if self.amount is None or not self.before:
            return 0.0 if self.amount == 0 else None
        return 100 * float(self.amount) / abs(float(self.before))

    def as_json(self) -> dict[str, Any]:
        values = {"before": self.before, "after": self.after, "amount": self.amount}
        texts = {k: money_text(v) if isinstance(v, Decimal) else v for k, v in values.items()}
        return texts | {"percent": self.percent}

    def __str__(self) -> str:
        before, after = (_shown(value) for value in (self.before, self.after))
        return f"{self.column} {before} -> {after}"


class RoundChange(NamedTuple):
    """A round that differs. Rounds count from 1, and one that a side lacks is None there."""

    before: int | None
    after: int | None
    cost: Change
    """Its `total_cost`, which is 0 on a side that lacks it."""
    changes: tuple[Change, ...]
    """The counts and labels that differ."""

    def as_json(self) -> dict[str, Any]:
        changes = {change.column: change.as_json() for change in (*self.changes, self.cost)}
        return {"round_before": self.before, "round_after": self.after, "changes": changes}

    def __str__(self) -> str:
        if self.before is None or self.after is None:
            name = f"round {self.after} is new" if self.after else f"round {self.before} is gone"
        else:
            name = f"round {self.after}" + f" (was {self.before})" * (self.before != self.after)
        return f"{name}: {', '.join(map(str, (*self.changes, self.cost)))}"


class Diff(Displayed):
    """Rounds are paired by request id, and the rest in order. Ids, times and sources may differ."""

    def __init__(self, before: Ledger, after: Ledger) -> None:
        if before.currency != after.currency:
            raise InputError(
                f"one ledger is in {before.currency} and the other in {after.currency}; "
                "write both with the same --currency"
            )
        self.before, self.after, self.currency = before, after, after.currency
        self._rows = _paired(before, after)

    def __repr__(self) -> str:
        return f"<Diff: {self.verdict}>"

    @cached_property
    def totals(self) -> dict[str, Change]:
        """The number of rounds, then every token and money column."""
        before, after = self.before.totals(), self.after.totals()
        rounds = Change("rounds", before.rounds, after.rounds)
        return {"rounds": rounds} | {
            name: Change(name, before[name], after[name]) for name in after
        }

    @cached_property
    def frame(self) -> pd.DataFrame:
        """One row for each of `totals`."""
        changes = self.totals.values()
        figures = {
            name: pd.array([getattr(change, name) for change in changes], "Float64")
            for name in ("before", "after", "amount", "percent")
        }
        return pd.DataFrame({"column": pd.array(list(self.totals), "string"), **figures})

    @property
    def differing_rounds(self) -> int:
        return int(np.count_nonzero(self._differs))

    @property
    def differs(self) -> bool:
        return self.differing_rounds > 0

    def rounds(self, most: int = ROUNDS_SHOWN) -> list[RoundChange]:
        """The rounds that differ, largest change in cost first."""
        pairs = np.flatnonzero(self._differs)
        before, after = self._figures("total_cost")
        size = np.where(before.known & after.known, abs(after.units - before.units), 0)[pairs]
        return [self._round(pair) for pair in pairs[np.argsort(-size, kind="stable")[:most]]]

    @property
    def verdict(self) -> str:
        cost = self.totals["total_cost"]
        before, after = (amount(_number(value), self.currency) for value in cost[1:])
        if not self.differs:
            return f"The ledgers agree on {count_of(len(self.after))}; the total cost is {after}."
        differ = f"{count_of(self.differing_rounds)} of {len(self._differs):,} changed"
        if cost.amount == 0:
            return f"{differ}, and the total cost stays at {after}."
        moved = f"{differ}, and the total cost went from {before} to {after}"
        if cost.percent is None:
            return f"{moved}."
        return (
            f"{moved} ({'up' if cost.percent > 0 else 'down'} {percent(abs(cost.percent) / 100)})."
        )

    @property
    def notes(self) -> list[str]:
        sides = {"Before": self.before, "After": self.after}
        return [f"{name}: {note}" for name, side in sides.items() for note in side.notes]

    def summary(self, most: int = ROUNDS_SHOWN) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "differs": self.differs,
            "currency": self.currency,
            "totals": {name: change.as_json() for name, change in self.totals.items()},
            "differing_rounds": self.differing_rounds,
            "rounds": [change.as_json() for change in self.rounds(most)],
            "notes": self.notes,
        }

    @cached_property
    def _differs(self) -> Bools:
        differs: Bools = (self._rows[0] == UNKNOWN) | (self._rows[1] == UNKNOWN)
        for name in TOKENS + MONEY:
            before, after = self._figures(name)
            differs |= (before.units != after.units) | (before.known != after.known)
        for name in _LABELS:
            was, now = _shared_codes(self.before.column(name), self.after.column(name))
            differs |= np.append(was, 0)[self._rows[0]] != np.append(now, 0)[self._rows[1]]
        return differs

    def _figures(self, name: str) -> list[Amounts]:
        """A column on each side, by pair. A missing round counts as a known 0."""
        sides = zip((self.before, self.after), self._rows, strict=True)
        return [Amounts.concat([_exact(s, name), Amounts.zeros(1)])[rows] for s, rows in sides]

    def _round(self, pair: int) -> RoundChange:
        was, now = (int(rows[pair]) for rows in self._rows)

        def change(name: str) -> Change:
            return Change(name, _value(self.before, name, was), _value(self.after, name, now))

        compared = () if UNKNOWN in (was, now) else map(change, _LABELS + TOKENS)
        changes = tuple(each for each in compared if each.before != each.after)
        return RoundChange(was + 1 or None, now + 1 or None, change("total_cost"), changes)


def diff(before: Any, after: Any, *, scenario: ScenarioLike = None, **settings: Any) -> Diff:
    """Compare two ledgers, their files, or logs to price. `settings` are those of `ledger`."""
    return Diff(*(ledger_of(side, scenario=scenario, **settings) for side in (before, after)))


def ledger_of(source: Any, **settings: Any) -> Ledger:
    """A ledger, or its file, keeps the costs that it has; anything else is priced."""
    if is_ledger_file(source):
        return Ledger.load(source)
    return source if isinstance(source, Ledger) else ledger(source, **settings)


def is_ledger_file(source: Any) -> bool:
    """Told by the columns' names alone, so that a large log is not read twice."""
    if not isinstance(source, str | Path):
        return False
    path = Path(source).expanduser()
    try:
        if not path.is_file():
            return False
        if path.suffix.lower() == ".parquet":
            from pyarrow import parquet

            return set(MONEY) <= set(parquet.read_schema(path).names)
        with pa.input_stream(path) as file:
            head = file.read(_HEAD_BYTES)
    except (OSError, pa.ArrowException):
        return False  # Reading it as a log names the fault.
    return all(re.search(rb"(?<!\w)%b(?![\w\\])" % name.encode(), head) for name in MONEY)


def _paired(before: Ledger, after: Ledger) -> tuple[Ints, Ints]:
    """Each pair's row on either side, `UNKNOWN` where it has none."""
    ids = _shared_codes(before.column("request_id"), after.column("request_id"))
    _, was, now = np.intersect1d(*ids, return_indices=True)
    named = ids[0][was] != UNKNOWN
    was, now = was[named], now[named]
    rest = [np.delete(np.arange(len(side)), rows) for side, rows in ((before, was), (after, now))]
    size = max(map(len, rest))
    padded = [np.pad(rows, (0, size - len(rows)), constant_values=UNKNOWN) for rows in rest]
    was, now = np.append(was, padded[0]), np.append(now, padded[1])
    order = np.argsort(np.where(now == UNKNOWN, len(after) + was, now))
    return was[order], now[order]


def _shared_codes(before: "pd.Series[Any]", after: "pd.Series[Any]") -> tuple[Ints, Ints]:
    codes = pd.factorize(pd.concat([before.astype("str"), after.astype("str")]))[0]
    return codes[: len(before)], codes[len(before) :]


def _exact(side: Ledger, name: str) -> Amounts:
    if name in MONEY:
        return side.costs[name]
    counts = side.column(name)
    return Amounts(counts.to_numpy(np.int64, na_value=0), counts.notna().to_numpy())


def _value(side: Ledger, name: str, row: int) -> Value:
    if row == UNKNOWN:
        return money(0)
    if name in MONEY:
        return money(side.costs[name].units[row]) if side.costs[name].known[row] else None
    value = side.column(name).iloc[row]
    return None if pd.isna(value) else int(value) if name in TOKENS else str(value)


def _number(value: Value) -> Decimal | None:
    return None if value is None else Decimal(value)


def _shown(value: Value) -> str:
    if isinstance(value, Decimal | int):
        return f"{Decimal(value):,f}"
    return "unknown" if value is None else value
