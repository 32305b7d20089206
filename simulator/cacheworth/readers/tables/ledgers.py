"""Our own ledgers, read back to the trace that they priced."""

from typing import Any

import msgspec
import numpy as np
import pandas as pd

from cacheworth.model.arrays import UNKNOWN
from cacheworth.model.ledger_columns import FORMULA, LEDGER_COLUMNS, LOGGED, LOGGED_CURRENCY
from cacheworth.model.trace import COLUMNS, TIME, Trace, nullable
from cacheworth.model.usage import Pass, Usage
from cacheworth.readers.limits import Count
from cacheworth.readers.tables import cells
from cacheworth.readers.tables.dates import times
from cacheworth.readers.tables.extras import extra_name, typed
from cacheworth.readers.tables.table import Table

_SIGNATURE = ("estimated_cache_write_cost", "total_cost_max", "cost_without_caching", "source")
_WORKED_OUT = ("unknown_reason", "reported_cost")
_LINE = r":\d{1,18}$"


class _Pass(msgspec.Struct):
    kind: str
    usage: tuple[Count | None, Count | None, Count | None, Count | None, Count | None, Count | None]
    model: str | None = None


def is_ledger(table: Table) -> bool:
    return all(name in table.frame for name in _SIGNATURE)


def restore_text(table: Table) -> None:
    """Take off the apostrophes that keep a spreadsheet from running a cell."""
    if table.separator is None:
        return

    def restored(text: Any) -> Any:
        return text.str.replace(f"^'({FORMULA})", r"\1", regex=True)

    table.frame.columns = restored(table.frame.columns)
    for header in table.headers:
        if table.frame[header].str.startswith("'").any():
            table.frame[header] = restored(table.frame[header])


def ledger_trace(table: Table, day_first: bool | None = None) -> Trace:
    frame = table.frame
    columns = {
        name: _read(table, name, name, day_first)
        for name in LEDGER_COLUMNS
        if name in COLUMNS and name in frame and name not in _WORKED_OUT
    }
    if "reported_cost" in frame and "currency" in frame:
        in_dollars = cells.strings(frame["currency"]) == LOGGED_CURRENCY
        columns["reported_cost"] = cells.decimal_text(table, "reported_cost").where(in_dollars)
    for name in (name for name in COLUMNS if LOGGED + name in frame):
        logged = _read(table, LOGGED + name, name, day_first)
        columns[name] = logged.fillna(columns[name]) if name in columns else logged
    source = cells.strings(frame["source"])
    columns["source_file"] = source.str.replace(_LINE, "", regex=True)
    lines = source.where(cells.matches(source, _LINE)).str.replace(r"(?s)^.*:", "", regex=True)
    columns["source_line"] = nullable(
        np.nan_to_num(cells.to_floats(lines), nan=UNKNOWN).astype(int)
    )
    ours = {*LEDGER_COLUMNS, *(LOGGED + name for name in COLUMNS)}
    columns |= {extra_name(h): typed(table, h).array for h in table.headers if h not in ours}
    table.skipped += table.notes.get("skipped", ())
    return table.trace(columns)


def _read(table: Table, header: str, name: str, day_first: bool | None) -> Any:
    column, dtype = table.frame[header], COLUMNS[name]
    if dtype == TIME:
        return times(table, column, day_first)
    if dtype == "Int64":
        return nullable(cells.counts(table, header))
    if dtype == "Float64":
        return cells.to_floats(cells.decimal_text(table, header))
    if dtype == "boolean":
        return pd.arrays.BooleanArray(cells.flags(column), column.isna().to_numpy())
    return _passes(table, column) if name == "passes" else cells.strings(column)


def _passes(table: Table, column: cells.Column) -> cells.Column:
    def parsed(text: str) -> tuple[Pass, ...] | None:
        try:
            passes = msgspec.json.decode(text, type=list[_Pass])
        except (msgspec.DecodeError, RecursionError):
            return None
        return tuple(Pass(each.kind, Usage(*each.usage), each.model) for each in passes)

    text = cells.strings(column)
    passes = pd.Series(text.dropna().astype(object).map(parsed), text.index, dtype=object)
    table.skip((text.notna() & passes.isna()).to_numpy(), f"{column.name} is damaged")
    return passes.where(passes.notna(), None)
