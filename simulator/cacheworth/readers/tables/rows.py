"""Rows that are no calls: blank ones, totals, notes and repeated headers."""

import re
from collections.abc import Mapping
from typing import Final

import numpy as np
import pandas as pd

from cacheworth.model.arrays import Bools
from cacheworth.readers.tables.cells import as_text, filled, matches, whole_numbers
from cacheworth.readers.tables.table import Table

_TOTAL: Final = r"(?i)^\W*(grand |sub-?)?(totals?|sum|summe|gesamt|average|mean)\b"
_NOTE: Final = r"^\s*#|^\W*[^\W\d]{2,}:?\s+\S"
_A_TOTAL: Final = "a row of totals"
_A_NOTE: Final = "a note"


def describe_misfit(text: str, separator: str, cells: int, columns: int) -> tuple[str, bool] | None:
    """Why a line with the wrong number of cells is skipped, and whether it is damage."""
    if not text.strip(f'{separator} \t"\x1a'):
        return None
    if further := text.strip().count("\n"):
        return f"a quotation mark joins this line and the next {further:,}", True
    if re.match(_TOTAL, text):
        return _A_TOTAL, False
    if text.startswith("#") or (cells == 1 and re.match(_NOTE, text)):
        return _A_NOTE, False
    return f"{cells} cells where the header has {columns}", True


def skip_other_rows(table: Table, roles: Mapping[str, str]) -> None:
    """Set aside the rows that are not calls, so that their cells count as no evidence."""
    header = roles.get("input_tokens") or roles["uncached_input_tokens"]
    counts, _ = whole_numbers(table, header)
    names = [roles[role] for role in ("model", "timestamp", "request_id") if role in roles]
    suspect = counts < 0
    for name in names[:2] or table.headers[:1]:
        suspect |= ~filled(table.frame[name])
    for name in dict.fromkeys([*table.headers[:1], *names[:1]]):
        if table.separator or name == roles.get("model"):
            suspect |= matches(table.frame[name], _TOTAL)
    if not suspect.any():
        return

    def spread(found: Bools) -> Bools:
        rows = np.zeros(len(table), np.bool_)
        rows[suspect] = found
        return rows

    cells = table.frame[suspect]
    used = sum((filled(cells[name]) for name in table.headers), np.zeros(len(cells), np.int64))
    table.usable &= ~spread(used == 0)
    repeated = (as_text(cells[header]) == header).to_numpy(np.bool_)
    table.skip(spread(repeated), "a repeated header", damaged=False)
    is_note = (used == 1) & matches(cells[table.headers[0]], _NOTE)
    table.skip(spread(is_note), _A_NOTE, damaged=False)

    labelled = np.any([matches(cells[name], _TOTAL) for name in table.headers], axis=0)
    named = _named(cells, names[:1])
    table.skip(spread(labelled & ~named), _A_TOTAL, damaged=False)
    # A total with no label: a nameless row among named ones, holding their sum.
    nameless = spread(~_named(cells, names))
    calls = table.usable & ~nameless & (counts > 0)
    if np.count_nonzero(calls) > 1:
        table.skip(nameless & (counts == counts[calls].sum()), _A_TOTAL, damaged=False)


def _named(cells: pd.DataFrame, names: list[str]) -> Bools:
    named = np.zeros(len(cells), np.bool_)
    for name in names:
        named |= filled(cells[name]) & ~matches(cells[name], _TOTAL)
    return named
