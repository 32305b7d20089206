"""Cells as people and spreadsheets write them, read a column at a time."""

from typing import Any, Final, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from cacheworth.adapters.wire import MAX_COUNT
from cacheworth.model.arrays import UNKNOWN, Bools, Floats, Ints
from cacheworth.model.duration import parse_duration
from cacheworth.model.errors import InputError
from cacheworth.model.trace import categories
from cacheworth.readers.tables.table import Table

Column: TypeAlias = "pd.Series[Any]"

_NOTHING: Final = r"(?i)^(|null|none|nan|nat|n/?a|#n/a|<na>|\\n|-|\x{2013}|\x{2014})$"
_LONGEST_NOTHING: Final = 4
_NUMBER: Final = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$"
_GROUP_MARKS: Final = "[ '_\u00a0\u202f\u2019]"
_TRUE: Final = ("true", "t", "yes", "y", "1", "1.0")


def as_text(column: Column) -> Column:
    """Cells as trimmed text, with null for blanks and for the words that stand for one."""
    import pyarrow.compute as pc

    text = strings(column).str.strip()
    if (pc.min(pc.binary_length(pa.array(text))).as_py() or 0) > _LONGEST_NOTHING:
        return text
    return text.mask(matches(text, _NOTHING))


def strings(column: Column) -> Column:
    if isinstance(column.dtype, pd.ArrowDtype) or column.dtype.kind in "iuf":
        return pd.Series(pa.array(column).cast(pa.large_string()), column.index, dtype="str")
    try:
        return column.astype("str")
    except UnicodeError:
        spelled = column.map(lambda cell: str(cell).encode(errors="replace").decode())
        return spelled.where(column.notna()).astype("str")


def matches(column: Column, pattern: str) -> Bools:
    import pyarrow.compute as pc

    if column.dtype.kind in "biufM":
        return np.zeros(len(column), np.bool_)
    found = pc.match_substring_regex(pa.array(strings(column)), pattern).fill_null(False)
    return np.array(found, np.bool_)


def filled(column: Column) -> Bools:
    return (column if column.dtype.kind in "biufM" else as_text(column)).notna().to_numpy()


def labels(column: Column) -> Any:
    """Cells as categories, each distinct value cleaned once."""
    codes, distinct = pd.factorize(strings(column) if column.dtype == object else column)
    cleaned, names = pd.factorize(as_text(pd.Series(distinct)))
    return categories(np.append(cleaned, UNKNOWN)[codes], names)


def labels_of(table: Table, header: str) -> Any:
    if header not in table.labels:
        table.labels[header] = labels(table.frame[header])
    return table.labels[header]


def flags(column: Column) -> Bools:
    return as_text(column).str.lower().isin(_TRUE).to_numpy(np.bool_)


def counts(table: Table, header: str) -> Ints:
    """A column of counts, with `UNKNOWN` for blanks. A row that holds anything else is skipped."""
    values, bad = whole_numbers(table, header)
    table.skip(bad, f"{header} is not a whole number from 0 to {MAX_COUNT:,}")
    return values


def whole_numbers(table: Table, header: str) -> tuple[Ints, Bools]:
    """A column's counts, and where it holds something else."""
    column = table.frame[header]
    if column.dtype.kind in "iu":
        present = column.notna().to_numpy()
        whole = column.to_numpy(np.int64, na_value=UNKNOWN, copy=True)
        good = (whole >= 0) & (whole <= MAX_COUNT)
        return whole if good.all() else np.where(good, whole, UNKNOWN), present & ~good
    if column.dtype.kind == "f":
        values, present = column.to_numpy(np.float64, na_value=np.nan), column.notna().to_numpy()
    else:
        values, present = _spelled_counts(table, header)
    good = (values >= 0) & (values <= MAX_COUNT) & (values == np.floor(values))
    return np.where(good, values, UNKNOWN).astype(np.int64), present & ~good


def _spelled_counts(table: Table, header: str) -> tuple[Floats, Bools]:
    import pyarrow.compute as pc

    text = pa.array(strings(table.frame[header]))
    plain = pc.ascii_is_decimal(text)
    values = np.array(pc.if_else(plain, text, None).cast(pa.float64()), np.float64)
    present = np.array(text.is_valid(), np.bool_)
    if len(rows := np.flatnonzero(present & np.isnan(values))):
        cells = _narrow(as_text(table.frame[header].iloc[rows])).str.removeprefix("'")
        present[rows] = cells.notna()
        some_plain = len(rows) < len(text) - int(text.null_count)
        values[rows] = to_floats(_ungrouped(table, cells, some_plain))
    return values, present


def _narrow(text: Column) -> Column:
    """Full-width digits as ordinary ones. pandas' own `normalize` runs Python on each cell."""
    import pyarrow.compute as pc

    return pd.Series(pc.utf8_normalize(pa.array(text), "NFKC"), text.index, "str", text.name)


def _ungrouped(table: Table, cells: Column, some_plain: bool) -> Column:
    """Counts are whole, so a mark before three digits groups thousands, unless all are zeros."""
    grouped = rf"^[1-9]\d{{0,2}}(([.,]|{_GROUP_MARKS})\d{{2,3}})*([.,]|{_GROUP_MARKS})\d{{3}}$"
    cells = cells.str.replace(r"[.,]0{1,2}$", "", regex=True)
    if matches(cells, r"^(0|\d{4,})[.,]000$").any():
        cells = cells.str.replace(r"[.,]000$", "", regex=True)
    unclear = matches(cells, r"^\d{1,3}\.000$")
    settled = some_plain or table.separator == ";" or (matches(cells, grouped) & ~unclear).any()
    if unclear.any() and not settled:
        row = cells.index[unclear][0]
        raise table.error(
            row,
            f"{cells.name} is {cells[row]}, where the point may mark decimals or thousands; "
            "write counts as plain digits",
        )
    digits = cells.str.replace(r"\D", "", regex=True)
    return digits.where(matches(cells, grouped), cells.str.replace(",", "."))


def to_floats(text: Column) -> Floats:
    """Plain numbers, with NaN for anything else."""
    return np.array(pa.array(text.where(matches(text, _NUMBER))).cast(pa.float64()), np.float64)


def decimal_text(table: Table, header: str) -> Column:
    """Amounts in dollars as plain decimal text; null where a cell holds anything else."""
    text = strings(table.frame[header])
    plain = matches(text, _NUMBER)
    if (plain | text.isna()).all():
        return text
    text = _narrow(text).str.replace(rf"(?i)US\$|USD|\$|{_GROUP_MARKS}", "", regex=True)
    decimal_comma = matches(text, r"^-?0,|,(\d{1,2}|\d{4,})$|\..*,|,.*[eE]").any()
    if decimal_comma or (table.separator == ";" and not matches(text, r"\.").any()):
        text = text.where(~matches(text, ","), text.str.replace(".", "").str.replace(",", "."))
    text = text.str.replace(",", "")
    return text.where(matches(text, _NUMBER))


def durations(table: Table, header: str) -> Floats:
    """Seconds, from numbers or from text such as 5m."""
    column = labels(table.frame[header])
    seconds = np.full(len(column.categories) + 1, np.nan)
    for code, text in enumerate(column.categories):
        try:
            seconds[code] = parse_duration(text)
        except InputError:
            continue
    values: Floats = seconds[column.codes]
    table.skip(np.isnan(values) & (column.codes >= 0), f"{header} is not a duration such as 5m")
    return values
