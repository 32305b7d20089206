"""Exact money: whole numbers of 1e-12, a column at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, Final

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from cacheworth.model.arrays import Bools, Floats, Ints
from cacheworth.model.ledger_columns import MONEY

PLACES: Final = 12
UNIT: Final[int] = 10**PLACES
DECIMAL: Final = pa.decimal128(38, PLACES)
_INT64_MAX: Final = 2**63 - 1
_DECIMAL_TEXT: Final = r"^[-+]?(\d{1,20}\.?\d{0,30}|\.\d{1,30})([eE](-0?[0-2]?\d|\+?0?\d))?$"

Integers = NDArray[Any]
"""int64, or Python integers where int64 could wrap."""


@dataclass(frozen=True, eq=False)
class Amounts:
    """One amount of money for each round."""

    units: Ints
    """In 1e-12 of the currency, 0 where unknown. An array of Python integers only if a single
    round costs more than int64 holds (9.2 million)."""
    known: Bools

    @classmethod
    def zeros(cls, rounds: int, known: bool = True) -> "Amounts":
        return cls(np.zeros(rounds, np.int64), np.full(rounds, known))

    @classmethod
    def masked(cls, units: Integers, known: Bools) -> "Amounts":
        return cls(units if known.all() else units * known, known)

    @classmethod
    def concat(cls, parts: Sequence["Amounts"]) -> "Amounts":
        units = np.concatenate([part.units for part in parts])
        return cls(units, np.concatenate([part.known for part in parts]))

    @classmethod
    def parse(cls, values: Any) -> "Amounts":
        """Amounts from Arrow decimals or decimal text, rounded half-even; other text is unknown."""
        import pyarrow.compute as pc

        values = pa.chunked_array(values if isinstance(values, pa.ChunkedArray) else [values])
        if values.type != DECIMAL:
            text = values.cast(pa.large_string())
            text = pc.if_else(pc.match_substring_regex(text, _DECIMAL_TEXT), text, None)
            values = pc.round(text.cast(pa.decimal256(76, 40), safe=False), PLACES)
        exact = values.cast(DECIMAL, safe=False).combine_chunks()
        words = np.frombuffer(exact.buffers()[1], np.int64, 2 * len(exact), 16 * exact.offset)
        known = exact.is_valid().to_numpy(zero_copy_only=False)
        units, high = words[::2] * known, words[1::2] * known
        if (high != units >> 63).any():
            units = (high.astype(object) << 64) + units.view(np.uint64).astype(object)
        return cls(units, known)

    def __len__(self) -> int:
        return len(self.units)

    def __getitem__(self, rows: slice | Ints | Bools) -> "Amounts":
        return Amounts(self.units[rows], self.known[rows])

    def __add__(self, other: "Amounts") -> "Amounts":
        largest = _largest(other.units)
        if largest == 0:
            return self.only(other.known)
        units = _widened(self.units, _largest(self.units) + largest) + other.units
        return Amounts.masked(_narrowed(units), self.known & other.known)

    def __sub__(self, other: "Amounts") -> "Amounts":
        return self + Amounts(-other.units, other.known)

    def scaled(self, factor: Fraction) -> "Amounts":
        if factor == 1:
            return self
        term = self.units, np.array([factor.numerator], object)
        return Amounts(rounded_products([term], factor.denominator), self.known)

    def only(self, rows: Bools) -> "Amounts":
        """Unknown outside `rows`."""
        return self if rows.all() else Amounts(self.units * rows, self.known & rows)

    def waived(self, rows: Bools) -> "Amounts":
        """A known 0 in `rows`."""
        return Amounts(self.units * ~rows, self.known | rows) if rows.any() else self

    def replaced(self, rows: Ints, other: "Amounts") -> "Amounts":
        units, known = self.units.astype(np.result_type(self.units, other.units)), self.known.copy()
        units[rows], known[rows] = other.units, other.known
        return Amounts(units, known)

    def by_group(self, groups: Ints, count: int) -> "Amounts":
        """Each group's exact total, unknown if any of its amounts is."""
        known = np.bincount(groups[~self.known], minlength=count) == 0
        return Amounts.masked(grouped_sum(self.units, groups, count), known)

    def total(self, rows: Bools | None = None) -> Decimal:
        """The exact sum of the known part."""
        return money(exact_sum(self.units if rows is None else self.units[rows]))

    @property
    def floats(self) -> Floats:
        """NaN where unknown."""
        return np.where(self.known, self.units.astype(np.float64) / UNIT, np.nan)

    def to_text(self) -> Any:
        """Plain decimals as Arrow text. Arrow's own cast would give small ones an exponent."""
        import pyarrow.compute as pc

        text = pa.large_string()
        if self.units.dtype == object:
            return pa.array([f"{money(units):f}" for units in self.units], text, mask=~self.known)
        codes, distinct = pd.factorize(self.units)
        digits = pc.ascii_lpad(pa.array(np.abs(distinct)).cast(text), PLACES + 1, "0")
        pointed = pc.binary_replace_slice(digits, -PLACES, -PLACES, ".")
        plain = pc.ascii_rtrim(pc.ascii_rtrim(pointed, "0"), ".")
        if (negative := distinct < 0).any():
            plain = pc.if_else(negative, pc.binary_replace_slice(plain, 0, 0, "-"), plain)
        return plain.take(pa.array(codes, mask=~self.known))

    def to_arrow(self) -> Any:
        words = np.empty((len(self), 2), np.int64)
        if self.units.dtype == object:
            words[:, 0], words[:, 1] = (self.units + 2**63) % 2**64 - 2**63, self.units >> 64
        else:
            words[:, 0], words[:, 1] = self.units, self.units >> 63
        valid = pa.py_buffer(np.packbits(self.known, bitorder="little"))
        return pa.Array.from_buffers(DECIMAL, len(self), [valid, pa.py_buffer(words)])


Columns = Mapping[str, "pd.Series[Any] | Amounts"]
"""Some rows of a table, with money exact."""


class Costs(Mapping[str, Amounts]):
    """The ledger's money columns, each worked out when it is first asked for."""

    def __init__(self, column: Callable[[str], Amounts]) -> None:
        self._column = column
        self._done: dict[str, Amounts] = {}

    def __getitem__(self, name: str) -> Amounts:
        if name not in MONEY:
            raise KeyError(name)
        if name not in self._done:
            self._done[name] = self._column(name)
        return self._done[name]

    def __iter__(self) -> Iterator[str]:
        return iter(MONEY)

    def __len__(self) -> int:
        return len(MONEY)

    def __reduce__(self) -> tuple[Any, ...]:
        return Costs, (dict(self).__getitem__,)


def money(units: int) -> Decimal:
    """Units of 1e-12 as a decimal, whatever the precision of the decimal context."""
    whole, fraction = divmod(abs(int(units)), UNIT)
    return Decimal(f"{'-' * (int(units) < 0)}{whole}.{fraction:0{PLACES}d}".rstrip("0"))


def money_text(amount: Decimal | None) -> str | None:
    """Money as JSON holds it: a plain decimal string, never with an exponent."""
    return None if amount is None else f"{amount:f}"


def rounded_products(terms: Sequence[tuple[Integers, Integers]], denominator: int) -> Integers:
    """The sum of the products of each pair over `denominator`, rounded once, half to even."""
    bound = sum(max(_largest(a), 1) * max(_largest(b), 1) for a, b in terms)
    dtype = np.int64 if max(bound, 2 * denominator) <= _INT64_MAX else object
    total, *others = (a.astype(dtype, copy=False) * b.astype(dtype, copy=False) for a, b in terms)
    for product in others:
        total += product
    if denominator > 1:
        whole = total // denominator
        total = whole + (2 * (total - whole * denominator) + (whole & 1) > denominator)
    return _narrowed(total)


def exact_sum(values: Integers) -> int:
    if values.dtype == object or _largest(values) * len(values) <= _INT64_MAX:
        return int(values.sum())
    return (int((values >> 32).sum()) << 32) + int((values & 0xFFFFFFFF).sum())


def grouped_sum(values: Integers, groups: Ints, count: int) -> Integers:
    """The exact sum of each of `count` groups: int64, or Python integers if one is larger."""
    if values.dtype == object or _largest(values) * len(values) <= _INT64_MAX:
        sums = np.zeros(count, values.dtype)
        np.add.at(sums, groups, values)
        return sums
    high, low = (grouped_sum(half, groups, count) for half in (values >> 32, values & 0xFFFFFFFF))
    return _narrowed((high.astype(object) << 32) + low)


def _largest(values: Integers) -> int:
    return max(int(values.max(initial=0)), -int(values.min(initial=0)))


def _widened(values: Integers, bound: int) -> Integers:
    return values.astype(object) if bound > _INT64_MAX else values


def _narrowed(values: Integers) -> Integers:
    fits = values.dtype == object and _largest(values) <= _INT64_MAX
    return values.astype(np.int64) if fits else values
