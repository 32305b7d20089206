"""A table's cells, with where each row came from and which rows turn out unusable."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Final, Self

import numpy as np
import pandas as pd

from cacheworth.model.arrays import Bools, Ints
from cacheworth.model.errors import InputError
from cacheworth.model.notes import Assumption, Skipped
from cacheworth.model.trace import Trace, categories
from cacheworth.readers.limits import MAX_UNUSABLE_LINES, LimitError
from cacheworth.readers.tables.names import DETAILS, WRAPPERS

MAX_COLUMNS: Final = 2000
_WRAPPER_DEPTH: Final = 3


@dataclass
class Table:
    frame: pd.DataFrame
    source: str
    lines: Ints
    separator: str | None = None
    """Set for delimited text, whose cells are all strings."""
    skipped: list[Skipped] = field(default_factory=list)
    assumptions: list[Assumption] = field(default_factory=list)
    unwrapped: set[str] = field(default_factory=set)
    """Columns lifted out of nested objects, which are kept only for a role."""
    notes: Mapping[str, Any] = field(default_factory=dict)
    """What a Parquet ledger says beside its rows."""

    def __post_init__(self) -> None:
        self.usable = np.ones(len(self.frame), np.bool_)
        self.labels: dict[str, Any] = {}
        """The columns that have been read as categories, which takes a pass over each."""

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, source: str, lines: Sequence[int] | None = None) -> Self:
        if len(frame.columns) > MAX_COLUMNS:
            raise LimitError(f"{source}: more than the limit of {MAX_COLUMNS:,} columns")
        if isinstance(frame.index, pd.DatetimeIndex) and frame.index.name is None:
            frame = frame.rename_axis("timestamp")
        names = frame.index.names
        frame = frame.reset_index(drop=any(n is None or n in frame.columns for n in names))
        frame = frame.set_axis(unique_headers(frame.columns), axis="columns")
        numbers = np.arange(1, len(frame) + 1) if lines is None else np.array(lines, np.int64)
        table = cls(frame, source, numbers)
        for wrapper in WRAPPERS:
            table._unwrap(wrapper)
        for key in DETAILS:
            table._unwrap(key, f"{key}.")
        return table

    def _unwrap(self, wrapper: str, prefix: str = "") -> None:
        if wrapper not in self.frame or self.frame[wrapper].dtype != object:
            return
        objects = [cell if isinstance(cell, dict) else {} for cell in self.frame[wrapper]]
        inner = pd.json_normalize(objects, max_level=_WRAPPER_DEPTH).iloc[:, :MAX_COLUMNS]
        inner = inner.add_prefix(prefix)
        outer = self.frame.filter(inner.columns).astype(object)
        merged = inner.astype(object).mask(
            outer.notna().reindex(columns=inner.columns, fill_value=False), outer
        )
        self.unwrapped |= set(inner.columns) - set(outer.columns)
        self.frame = pd.concat([self.frame.drop(columns=outer.columns), merged], axis="columns")

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def headers(self) -> list[str]:
        return list(self.frame.columns)

    def skip(self, rows: Bools, reason: str, *, damaged: bool = True) -> None:
        """Leave rows out. Each is listed once, for the first reason found."""
        lines = self.lines[rows & self.usable]
        if len(self.skipped) + len(lines) > MAX_UNUSABLE_LINES:
            raise LimitError(
                f"{self.source}: more than the limit of {MAX_UNUSABLE_LINES:,} unusable rows; "
                f"line {lines[0] if len(lines) else self.skipped[0].line}: {reason}"
            )
        self.skipped += [Skipped(self.source, line, reason, damaged) for line in lines.tolist()]
        self.usable &= ~rows

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.source}:{self.lines[row]}: {cause}")

    def trace(self, columns: Mapping[str, Any]) -> Trace:
        """The usable rows of `columns`, which line up with the table's."""
        located = {
            "source_file": categories(np.zeros(len(self), np.int8), [self.source]),
            "source_line": self.lines,
        }
        trace = Trace.from_columns(
            located | dict(columns),
            skipped=tuple(sorted(self.skipped, key=lambda skip: skip.line or 0)),
            assumptions=tuple(self.assumptions),
        )
        return trace if self.usable.all() else trace.take(np.flatnonzero(self.usable))


def unique_headers(headers: Iterable[object]) -> list[str]:
    """Headers as text, with a number after each that is blank or repeats another."""
    unique: dict[str, None] = {}
    for position, header in enumerate(headers, 1):
        name = str(header).encode(errors="replace").decode().strip() or f"column_{position}"
        while name in unique:
            name += f"#{position}"
        unique[name] = None
    return list(unique)
