"""Times in a table: typed, spelled in the usual ways, or as numbers."""

import warnings
from contextlib import suppress
from typing import Any, Final

import numpy as np
import pandas as pd
import pyarrow as pa

from cacheworth.model.arrays import Floats
from cacheworth.model.notes import Assumption
from cacheworth.model.trace import TIME, moments
from cacheworth.readers.tables.cells import Column, as_text, matches, strings, to_floats
from cacheworth.readers.tables.table import Table
from cacheworth.readers.times import LATEST, ORIGIN, RELATIVE_TIMES

_DAY: Final = 86400
_SPREADSHEET_1970: Final = 25569
_SPREADSHEET_DAYS: Final = (43000, 55000)
"""Day numbers from 2017 to 2050."""
_EARLIEST_EPOCH: Final = 1e9
_NUMERIC_DATE: Final = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d{2})\b,?"
_HAS_YEAR: Final = r"(^|\D)(19|20|21)\d\d(\D|$)|^\d{1,2}[- ][A-Za-z]{3}[- ]\d\d\b"
_UTC: Final = r"\s*(UTC|GMT)([-+][\d:]+)?( \(.*\))?$"
"""Removed before parsing, which would take GMT+0100 in the POSIX sense, as an hour behind."""
_TRIAL_CELLS: Final = 500
_FORMATS: Final = ("ISO8601", "%Y-%m-%d %I:%M:%S %p", "%Y-%m-%d %I:%M %p", "mixed")


def times(table: Table, column: Column, day_first: bool | None) -> Any:
    """A time column in UTC. A row whose cell is not a time is skipped."""
    if column.dtype.kind == "M":
        found, present = pd.to_datetime(column, utc=True), column.notna().to_numpy()
    elif (iso := _strictly_iso(column)) is not None:
        found, present = iso, iso.notna().to_numpy()
    else:
        text = as_text(column).where(table.usable)
        found, present = _spelled(table, text, day_first), text.notna().to_numpy()
    found = found.astype(TIME)
    micros = found.to_numpy("datetime64[us]").view(np.int64)
    plausible = (micros >= 0) & (micros < LATEST * 1e6)
    table.skip(present & ~plausible, f"{column.name} is not a date and time from 1970 to 2199")
    return found.array


def _strictly_iso(column: Column) -> "Column | None":
    if column.dtype.kind in "iuf":
        return None
    text = pa.array(strings(column))
    for zone in ("UTC", None):
        with suppress(pa.ArrowInvalid):
            # Failing is slow, so the first cell is tried by itself.
            text[:1].cast(pa.timestamp("us", zone))
            return pd.to_datetime(
                pd.Series(text.cast(pa.timestamp("us", zone)).to_pandas()), utc=True
            )
    return None


def _spelled(table: Table, text: Column, day_first: bool | None) -> Column:
    is_compact_date = matches(text, r"^20\d\d[01]\d[0-3]\d(\d{6})?$")
    numbers = to_floats(text.mask(is_compact_date).str.replace(",", "."))
    found = pd.Series(moments(_seconds(table, numbers)))
    rest = text[np.isnan(numbers)].dropna()
    rest = _year_first(table, rest, day_first).str.replace(_UTC, r"\2", regex=True)
    rest = rest[matches(rest, _HAS_YEAR + r"|^20\d{6}")]
    for spelling in _FORMATS:
        # Failing on every cell of a long column is slow, so a few are tried first.
        if len(_parsed(rest[:_TRIAL_CELLS], spelling)):
            parsed = _parsed(rest, spelling)
            found[parsed.index] = parsed.dt.as_unit("us")
            rest = rest.drop(parsed.index)
    return found


def _parsed(text: Column, spelling: str) -> Column:
    with warnings.catch_warnings(action="ignore"):
        return pd.to_datetime(text, format=spelling, utc=True, errors="coerce").dropna()


def _seconds(table: Table, numbers: Floats) -> Floats:
    """Numbers as seconds since 1970: epoch times in any unit, spreadsheet days or offsets."""
    given = numbers[~np.isnan(numbers)]
    if not len(given):
        return numbers
    if _SPREADSHEET_DAYS[0] < given.min() and given.max() < _SPREADSHEET_DAYS[1]:
        return np.round((numbers - _SPREADSHEET_1970) * _DAY, 3)
    if np.abs(given).max() < _EARLIEST_EPOCH:
        unit = Assumption("Unit of relative times", "seconds", "the table does not say")
        table.assumptions += [RELATIVE_TIMES, unit]
        return ORIGIN + numbers
    for _ in ("milliseconds", "microseconds", "nanoseconds"):
        numbers = np.where(numbers > LATEST, numbers / 1000, numbers)
    return np.where((numbers >= _EARLIEST_EPOCH) & (numbers < LATEST), numbers, np.nan)


def _year_first(table: Table, text: Column, day_first: bool | None) -> Column:
    """Rewrite dates in digits as year-month-day, in one order for the whole column."""
    text = text.str.replace(r"^(\d{4})[/.](\d{1,2})[/.](\d{1,2})", r"\1-\2-\3", regex=True)
    numeric = matches(text, _NUMERIC_DATE)
    if not numeric.any():
        return text
    if day_first is None:
        day_first = _is_day_first(table, text[numeric])
    order = r"\3-\2-\1" if day_first else r"\3-\1-\2"
    dates = text[numeric].str.replace(_NUMERIC_DATE, order, regex=True)
    dates = dates.str.replace(r"^(\d\d)-", r"20\1-", regex=True)
    # A month past 12 must not be rescued by reading that one cell the other way round.
    return text.mask(numeric, dates.mask(matches(dates, r"^\d+-(1[3-9]|[2-9]\d)-")))


def _is_day_first(table: Table, dates: Column) -> bool:
    first, second = (
        to_floats(dates.str.replace(f"(?s){_NUMERIC_DATE}.*", part, regex=True))
        for part in (r"\1", r"\2")
    )
    day_first, month_first = (first > 12).any(), (second > 12).any()
    if day_first != month_first:
        return bool(day_first)
    if not month_first and ((first == second).all() or matches(dates, r"^\d+\.").all()):
        return True
    row = dates.index[int(np.argmax(first != second))]
    raise table.error(
        row,
        f"the date {dates[row][:10].split()[0]} in {dates.name} may have its day or its month "
        "first; say which with --day-first or --month-first",
    )
