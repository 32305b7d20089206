"""The user's own columns: kept, unless they may hold prompt text or credentials."""

from collections.abc import Iterable
from typing import Any, Final

import pandas as pd

from cacheworth.model.ledger_columns import CLASHING, LEDGER_COLUMNS, LOGGED
from cacheworth.model.notes import Assumption
from cacheworth.model.trace import COLUMNS, TIME
from cacheworth.readers.tables.cells import Column, matches, strings
from cacheworth.readers.tables.names import may_be_private
from cacheworth.readers.tables.table import Table

_LONGEST_LABEL: Final = 200
_SECRET: Final = (
    r"\bsk-[\w-]{8}|AIza[\w-]{20}|\b(AKIA|ASIA)[A-Z0-9]{16}|Bearer \S|\b(xai|pplx)-\w{20}"
    r"|\b(gsk|hf|gh[opsu]|r8)_\w{20}|\bya29\.\S|\beyJ[\w-]{8,}\.eyJ"
    r"|://[^/\s]+:[^/\s]+@|(?i:[?&][\w-]*(key|token|secret|sig|signature)=)"
)
_SENTENCE: Final = r"(\S+\s+){7}\S"
_STRUCTURE: Final = r"""^\s*(\{|\[\s*\{)\s*["']"""
_OBJECT_TYPES: Final[dict[str, Any]] = {
    "integer": "Int64",
    "boolean": "boolean",
    "floating": "Float64",
    "mixed-integer-float": "Float64",
}
_TAKEN: Final = frozenset([*COLUMNS, *LEDGER_COLUMNS, *(LOGGED + name for name in COLUMNS)])


def extra_columns(table: Table, used: Iterable[str]) -> dict[str, Any]:
    """The columns other than `used`, under names that clash with none of ours."""
    kept, private = {}, []
    for header in _unused(table, used):
        column = typed(table, header)
        if _is_private(header, pd.Series(table.labels.get(header, column))):
            private.append(header)
        elif not header.startswith("column_") or column.notna().any():
            kept[extra_name(header)] = column.array
    if private:
        reason = "they may hold prompt text or credentials"
        table.assumptions.append(Assumption("Columns left out", ", ".join(private), reason))
    return kept


def extra_name(header: str) -> str:
    return header + CLASHING if header in _TAKEN else header


def typed(table: Table, header: str) -> Column:
    """A column with the type that its cells have; text only where every cell reads back alike."""
    column = table.frame[header]
    if column.dtype == object:
        return _of_objects(column)
    if table.separator is None or column.isna().all():
        return column
    column = column.where(table.usable)
    blank = column.isna().to_numpy()
    if (blank | matches(column, r"^(0|-?[1-9]\d{0,17})$")).all():
        return column.astype("Int64")
    if (blank | matches(column, r"^-?\d+(\.\d+)?(e[-+]?\d+)?$")).all():
        numbers = column.astype("Float64")
        spelled = column.str.replace(r"\.0$", "", regex=True)
        return numbers if (blank | (strings(numbers) == spelled)).all() else column
    if (blank | column.isin(["true", "false"])).all():
        return (column == "true").astype("boolean").mask(blank)
    if (blank | matches(column, r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$")).all():
        return pd.to_datetime(column, utc=True, errors="coerce").astype(TIME)
    return column


def _of_objects(column: Column) -> Column:
    dtype = _OBJECT_TYPES.get(pd.api.types.infer_dtype(column))
    try:
        return strings(column) if dtype is None else column.astype(dtype)
    except (OverflowError, TypeError):
        return strings(column)


def _unused(table: Table, used: Iterable[str]) -> list[str]:
    taken = {*used, *table.unwrapped}
    return [header for header in table.headers if header not in taken]


def _is_private(header: str, column: Column) -> bool:
    is_text = column.dtype.kind not in "biufmM"
    if may_be_private(header, is_text=is_text):
        return True
    if not is_text:
        return False
    distinct = strings(pd.Series(column.unique()))
    too_long = (distinct.str.len() > _LONGEST_LABEL).any()
    return bool(too_long or matches(distinct, f"{_SECRET}|{_STRUCTURE}|{_SENTENCE}").any())
