"""Rows that are no calls: blank ones, totals, notes and repeated headers."""

import re
from collections.abc import Mapping
from typing import Final

import numpy as np
import pandas as pd

from cacheworth.readers.tables.cells import (
    as_text,
    filled,
    labels_of,
    matches,
    strings,
    whole_numbers,
)
from cacheworth.readers.tables.table import Table

_TOTAL: Final = r"(?i)^\W*(grand |sub-?)?(totals?|sum|summe|gesamt|average|mean)\b"
_NOTE: Final = r"^\s*#|^\W*[^\W\d]{2,}:?\s+\S"
_A_TOTAL: Final = "a row of totals"
_A_NOTE: Final = "a note"


def describe_misfit(text: str, cells: int, columns: int) -> tuple[str, bool] | None:
    """Why a line with the wrong number of cells is skipped, and whether it is damage."""
    if not any(map(str.isalnum, text)):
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
    # A cheap sieve: every such row lacks a count or a model, or has a word for a total there.
    label = table.frame[roles.get("model") or table.headers[0]]
    if "model" in roles:
        label = pd.Series(labels_of(table, roles["model"]))
    label = strings(label) if label.dtype == object else label
    distinct = pd.Series(label.unique())
    odd = distinct[~filled(distinct) | matches(distinct, _TOTAL)]
    suspect = (counts < 0) | (label.isin(odd).to_numpy() if len(odd) else False)
    if not suspect.any():
        return
    rows = np.flatnonzero(suspect)
    cells = table.frame.iloc[rows]
    used = np.sum([filled(cells[name]) for name in table.headers], axis=0)
    table.usable[rows[used == 0]] = False

    nameless = np.ones(len(rows), np.bool_)
    for name in names:
        nameless &= ~filled(cells[name]) | matches(cells[name], _TOTAL)
    labelled = np.any([matches(cells[name], _TOTAL) for name in table.headers], axis=0)
    is_total = (labelled & nameless) | ("model" in roles and matches(label.iloc[rows], _TOTAL))
    # A total with no label is a nameless row among named ones that holds their sum.
    calls = np.delete(counts, rows[nameless | is_total])
    if np.count_nonzero(calls > 0) > 1:
        is_total |= nameless & (counts[rows] == calls[calls > 0].sum())
    has_digits = re.search(r"\d", str(cells.iloc[0].tolist())) is not None
    others = {
        "a repeated header": (as_text(cells[header]) == header).to_numpy(np.bool_),
        _A_NOTE: (used == 1) & matches(cells[table.headers[0]], _NOTE),
        "a row of units": (rows == 0) & nameless & (bool(table.separator) and not has_digits),
        _A_TOTAL: is_total,
    }
    for reason, found in others.items():
        chosen = np.zeros(len(table), np.bool_)
        chosen[rows[found]] = True
        table.skip(chosen, reason, damaged=False)
