"""A written ledger, read back with its amounts as they stand."""

from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from cacheworth.accounting.amounts import Amounts
from cacheworth.accounting.rows import FINDINGS
from cacheworth.model.errors import InputError
from cacheworth.model.ledger_columns import LEDGER_COLUMNS, LOGGED_CURRENCY, MONEY
from cacheworth.model.trace import Trace
from cacheworth.readers.options import ReadOptions
from cacheworth.readers.tables import cells
from cacheworth.readers.tables.files import of_arrow, open_table
from cacheworth.readers.tables.ledgers import ledger_trace, restore_text
from cacheworth.readers.tables.table import Table


class Stored(NamedTuple):
    trace: Trace
    amounts: dict[str, Amounts]
    currency: str
    findings: Trace
    notes: dict[str, Any]


def load(path: str | Path) -> Stored:
    """Read a ledger whole: one with a damaged row is refused, since its totals would be wrong."""
    name = str(Path(path).expanduser())
    is_json = name.lower().endswith((".jsonl", ".jsonl.gz"))
    table = _json_table(name) if is_json else open_table(name, ReadOptions())
    if table is None or not set(LEDGER_COLUMNS) <= set(table.headers):
        raise InputError(f"{path}: not a ledger written by cacheworth")
    restore_text(table)
    table.usable &= table.frame.notna().any(axis="columns").to_numpy()
    amounts = {column: _amounts(table, column) for column in MONEY}
    trace = ledger_trace(table)
    if damage := [
        s for s in table.skipped if s.damaged and s not in table.notes.get("skipped", ())
    ]:
        raise InputError(str(damage[0]))
    rows = table.frame[table.usable].reset_index(drop=True)
    currencies = cells.strings(rows["currency"]).dropna().unique()
    if len(currencies) > 1:
        raise InputError(f"{path}: holds {' and '.join(currencies)}; currencies are never mixed")
    return Stored(
        trace,
        {column: each[table.usable] for column, each in amounts.items()},
        next(iter(currencies), LOGGED_CURRENCY),
        Trace.from_columns({column: cells.strings(rows[column]) for column in FINDINGS}),
        dict(table.notes),
    )


def _amounts(table: Table, name: str) -> Amounts:
    column = table.frame[name]
    amounts = Amounts.parse(pa.array(column))
    table.skip(column.notna().to_numpy() & ~amounts.known, f"{name} is not a decimal number")
    return amounts


def _json_table(path: str) -> Table:
    from pyarrow import json as arrow_json

    try:
        rows = arrow_json.read_json(path)
        # Arrow takes any text that looks like a date for one, a conversation's name included.
        if dated := [(f.name, pa.string()) for f in rows.schema if pa.types.is_timestamp(f.type)]:
            as_text = arrow_json.ParseOptions(explicit_schema=pa.schema(dated))
            rows = arrow_json.read_json(path, parse_options=as_text).select(rows.column_names)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (OSError, pa.ArrowException):
        raise InputError(f"{path}: not a ledger written by cacheworth, or damaged") from None
    return of_arrow(rows, path)
