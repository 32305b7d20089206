"""Exact totals that stay null when any of their parts is."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import MAX_PREC, Decimal, localcontext
from typing import Any, Final

import numpy as np
import pandas as pd

from cacheworth.accounting.amounts import (
    UNIT,
    Amounts,
    Columns,
    exact_sum,
    grouped_sum,
    money,
    money_text,
)
from cacheworth.model.arrays import Ints
from cacheworth.model.ledger_columns import MONEY

PERIODS: Final = ("hour", "day", "week", "month")

Figure = Decimal | int


@dataclass(frozen=True)
class Totals(Mapping[str, Any]):
    """Column to exact total: a Decimal for money, an int for tokens, None if a round's is null."""

    rounds: int
    known: Mapping[str, Any]
    """The sum over the rounds where the column is known."""
    unknown_rounds: Mapping[str, int]

    @classmethod
    def of(cls, parts: Iterable[Columns]) -> "Totals":
        """The totals of a table that comes a slice of rows at a time."""
        rounds, sums, unknown = 0, Counter[str](), Counter[str]()
        for part in parts:
            for name, column in part.items():
                amounts = _summable(column)
                sums[name] += exact_sum(amounts.units)
                unknown[name] += int(np.count_nonzero(~amounts.known))
            rounds += len(column)
        return cls(rounds, {name: _figure(name, sums[name]) for name in sums}, dict(unknown))

    @classmethod
    def added(cls, parts: Sequence["Totals"]) -> "Totals":
        """The totals of the rounds of several ledgers."""
        names = list(parts[0])
        with localcontext(prec=MAX_PREC):
            known = {name: sum(part.known[name] for part in parts) for name in names}
            known |= {name: money(known[name] * UNIT) for name in MONEY}
        unknown = {name: sum(part.unknown_rounds[name] for part in parts) for name in names}
        return cls(sum(part.rounds for part in parts), known, unknown)

    @classmethod
    def by_group(cls, parts: Iterable[Columns], groups: Ints, count: int) -> list["Totals"]:
        sums: dict[str, Any] = defaultdict(lambda: np.zeros(count, object))
        unknown: dict[str, Any] = defaultdict(lambda: np.zeros(count, object))
        start = 0
        for part in parts:
            for name, column in part.items():
                amounts, group = _summable(column), groups[start : start + len(column)]
                sums[name] += grouped_sum(amounts.units, group, count)
                unknown[name] += np.bincount(group[~amounts.known], minlength=count)
            start += len(column)
        return [
            cls(size, {n: _figure(n, sums[n][i]) for n in sums}, {n: unknown[n][i] for n in sums})
            for i, size in enumerate(np.bincount(groups, minlength=count).tolist())
        ]

    def __getitem__(self, name: str) -> Any:
        return None if self.unknown_rounds[name] else self.known[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.known)

    def __len__(self) -> int:
        return len(self.known)

    @property
    def upper_bound(self) -> Decimal | None:
        """The most that `total_cost` can be, where the rates allow a bound."""
        bound: Decimal | None = self["total_cost_max"]
        return bound

    def as_json(self) -> dict[str, Any]:
        return {
            "rounds": self.rounds,
            "totals": _json_figures(self),
            "known": _json_figures(self.known),
            "unknown_rounds": dict(self.unknown_rounds),
        }


Groups = tuple[pd.DataFrame, list[Totals]]
"""The keys of some groups, and the totals of each."""


def period(timestamps: "pd.Series[Any]", name: str) -> "pd.Series[Any]":
    """Each time's UTC hour, day, week (named for its Monday) or month, as ISO text."""
    unit = {"hour": "h", "month": "M"}.get(name, "D")
    starts = timestamps.to_numpy("datetime64[us]").astype(f"datetime64[{unit}]")
    if name == "week":
        starts = starts - (starts.view(np.int64) + 3) % 7  # 1970 began on a Thursday
    codes, distinct = pd.factorize(starts.view(np.int64), sort=True)
    texts = np.datetime_as_string(distinct.view(starts.dtype)).tolist()
    labels = [None if text == "NaT" else text + ":00" * (name == "hour") for text in texts]
    return pd.Series(pd.array(labels, dtype="str").take(codes), name=name)


def grouping(keys: Sequence["pd.Series[Any]"]) -> tuple[Ints, pd.DataFrame]:
    """Each round's group, and the groups' keys in order, with nulls last."""
    group = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        if isinstance(key.dtype, pd.CategoricalDtype):
            key = key.cat.reorder_categories(key.cat.categories.sort_values())
        codes, distinct = pd.factorize(key, sort=True)
        size = len(distinct) + 1
        group = pd.factorize(group * size + codes % size, sort=True)[0]
    member = np.empty(group.max(initial=-1) + 1, np.int64)
    member[group] = np.arange(len(group))
    return group, pd.concat([key.take(member) for key in keys], axis=1).reset_index(drop=True)


def groups_json(keys: pd.DataFrame, totals: Sequence[Totals]) -> list[dict[str, Any]]:
    named = json.loads(keys.to_json(orient="records", date_format="iso", date_unit="us"))
    return [key | each.as_json() for key, each in zip(named, totals, strict=True)]


def totals_frame(
    keys: pd.DataFrame, totals: Sequence[Totals], names: Sequence[str]
) -> pd.DataFrame:
    """One row for each group: its totals, then each one's known part and unknown rounds."""

    def figures(name: str, values: list[Any]) -> "pd.Series[Any]":
        fits = name not in MONEY and max(filter(None, values), default=0) < 2**63
        return pd.Series(values, dtype="Int64" if fits else object)

    columns = {"rounds": figures("rounds", [each.rounds for each in totals])}
    columns |= {name: figures(name, [each[name] for each in totals]) for name in names}
    for name in names:
        columns[f"{name}_known"] = figures(name, [each.known[name] for each in totals])
        unknown = [each.unknown_rounds[name] for each in totals]
        columns[f"{name}_unknown_rounds"] = figures("rounds", unknown)
    return pd.DataFrame(columns).set_axis(keys.set_index(list(keys.columns)).index)


def _summable(column: "pd.Series[Any] | Amounts") -> Amounts:
    """Token counts add up as money does: as integers, with a mask of the known ones."""
    if isinstance(column, Amounts):
        return column
    return Amounts(column.to_numpy(np.int64, na_value=0), column.notna().to_numpy())


def _figure(name: str, units: int) -> Figure:
    return money(units) if name in MONEY else units


def _json_figures(figures: Mapping[str, Any]) -> dict[str, Any]:
    return {name: money_text(v) if name in MONEY else v for name, v in figures.items()}
