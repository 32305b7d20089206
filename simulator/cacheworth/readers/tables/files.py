"""Delimited text and Parquet files as tables of cells."""

import csv
import io
from itertools import takewhile
from pathlib import Path
from typing import Any, Final, NamedTuple
from urllib.parse import unquote

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from cacheworth.model.arrays import Ints
from cacheworth.model.errors import InputError
from cacheworth.model.ledger_columns import NOTES_KEY
from cacheworth.model.notes import Assumption, Skipped
from cacheworth.readers.limits import MAX_UNUSABLE_LINES, LimitError
from cacheworth.readers.options import ReadOptions
from cacheworth.readers.tables.names import find_roles, is_usage
from cacheworth.readers.tables.rows import describe_misfit
from cacheworth.readers.tables.table import MAX_COLUMNS, Table, unique_headers
from cacheworth.readers.text import BUFFER_BYTES, Text, as_text

MAX_ROWS: Final = 100_000_000
MAX_ROW_BYTES: Final = 32 * 2**20
_PARQUET_MAGIC: Final = b"PAR1"
_NULL_PARTITION: Final = "__HIVE_DEFAULT_PARTITION__"
_REPEATING: Final = ("conversation", "model", "provider", "scope", "app", "agent")
_SEPARATORS: Final = ",;\t|"
_TITLE_LINES: Final = 50
_NULLABLE: Final = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


class Notes(msgspec.Struct):
    """What a Parquet ledger says beside its rows."""

    assumptions: list[Assumption] = []
    skipped: list[Skipped] = []
    config_hash: str | None = None


class _Header(NamedTuple):
    cells: list[str]
    separator: str
    line: int
    end: int
    """The offset of the byte after it."""


def open_table(path: str, options: ReadOptions) -> Table | None:
    """A file's cells, if its header is that of a usage table."""
    source = path.encode(errors="backslashreplace").decode()
    try:
        with io.BufferedReader(io.FileIO(path), BUFFER_BYTES) as file:
            if file.peek().startswith(_PARQUET_MAGIC):
                return _parquet(file, source, options)
            text = as_text(file)
            header = _find_header(text.head, source, options)
            return header and _delimited(text, header, source)
    except LimitError as error:
        raise LimitError(f"{source}: {str(error).removeprefix(f'{source}: ')}") from None
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or 'damaged or cut short'}") from None


def of_arrow(cells: Any, source: str) -> Table:
    """An Arrow table's cells. Decimals stay in Arrow, which spares an object for each."""

    def dtype(kind: Any) -> Any:
        return pd.ArrowDtype(kind) if pa.types.is_decimal(kind) else _NULLABLE.get(kind)

    return Table.of_frame(cells.to_pandas(types_mapper=dtype, date_as_object=False), source)


def _parquet(file: Any, source: str, options: ReadOptions) -> Table | None:
    import pyarrow.parquet as pq

    try:
        parquet = pq.ParquetFile(file)
        if parquet.metadata.num_rows > MAX_ROWS:
            raise LimitError(f"more than the limit of {MAX_ROWS:,} rows")
        roles = find_roles([column.path for column in parquet.schema], options.columns)
        if not is_usage(roles):
            return None
        # Labels repeat, so spelling out each row's would take most of the time and room.
        labels = [
            roles[role] for role in _REPEATING if roles.get(role) in parquet.schema_arrow.names
        ]
        cells = pq.ParquetFile(file, metadata=parquet.metadata, read_dictionary=labels).read()
        table = of_arrow(_with_partition_keys(cells, source), source)
        notes = (parquet.schema_arrow.metadata or {}).get(NOTES_KEY, b"{}")
        table.notes = msgspec.structs.asdict(msgspec.json.decode(notes, type=Notes))
    except (pa.ArrowException, msgspec.DecodeError, UnicodeError):
        raise InputError(f"{source}: the Parquet file is damaged or cut short") from None
    return table


def _with_partition_keys(cells: Any, path: str) -> Any:
    """Partitioned Parquet keeps some columns in the names of its folders: `model=gpt-5/`."""
    for folder in takewhile(lambda name: "=" in name, reversed(Path(path).absolute().parts[:-1])):
        name, _, value = map(unquote, folder.partition("="))
        if name not in cells.column_names:
            cell = pa.scalar(None if value == _NULL_PARTITION else value, pa.large_string())
            cells = cells.append_column(name, pa.repeat(cell, len(cells)))
    return cells


def _find_header(head: bytes, source: str, options: ReadOptions) -> _Header | None:
    lines, end = head.splitlines(keepends=True), 0
    is_named_table = not {".csv", ".tsv"}.isdisjoint(Path(source.lower()).suffixes)
    for number, line in enumerate(lines[:_TITLE_LINES], 1):
        end += len(line)
        for separator in _SEPARATORS:
            cells = _split(line, separator)
            roles = find_roles(cells, options.columns) if len(cells) > 1 else {}
            if not is_usage(roles):
                continue
            below = [_split(row, separator) for row in lines[number : number + 5] if row.strip()]
            # Source code and prose can name the same columns, but have no counts under them.
            column = cells.index(roles.get("input_tokens") or roles["uncached_input_tokens"])
            counted = any(row[column:] and row[column].strip().isdecimal() for row in below[:1])
            if is_named_table or counted:
                if below and all(len(row) == len(cells) + 1 and not row[-1] for row in below):
                    cells.append("")
                elif below and not cells[-1] and all(len(row) == len(cells) - 1 for row in below):
                    cells.pop()
                return _Header(cells, separator, number, end)
    return None


def _split(line: bytes, separator: str) -> list[str]:
    text = line.decode(errors="replace").rstrip("\r\n")
    return next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])


def _delimited(text: Text, header: _Header, source: str) -> Table:
    if len(header.cells) > MAX_COLUMNS:
        raise LimitError(f"more than the limit of {MAX_COLUMNS:,} columns")
    text.stream.read(header.end)
    data = text.stream.read()
    if not data.isascii():
        data = data.decode(errors="replace").encode()
    if text.cut_short:
        data = data[: data.rfind(b"\n") + 1]
    cells, misfits = _parse(data, header)
    lines, misfit_lines = _line_numbers(data, cells, misfits, header.line)
    table = Table(cells.to_pandas(), source, lines, header.separator)
    for row, line in zip(misfits, misfit_lines.tolist(), strict=True):
        if fault := describe_misfit(row.text, row.actual_columns, len(cells.schema)):
            table.skipped.append(Skipped(source, line, *fault))
    if text.cut_short:
        table.skipped.append(Skipped(source, None, "the compressed data is cut short or corrupted"))
    if len(table) and data.count(b'"') % 2 and "\n" in str(table.frame.iloc[-1, -1]):
        raise table.error(-1, "a quotation mark is never closed")
    return table


def _parse(data: bytes, header: _Header) -> tuple[Any, list[Any]]:
    """The rows that have a cell for each column, and those that do not."""
    from pyarrow import csv as arrow_csv

    names = unique_headers(header.cells)
    misfits: list[Any] = []

    def note(row: Any) -> str:
        misfits.append(row)
        return "skip" if len(misfits) <= MAX_UNUSABLE_LINES else "error"

    if data.count(b"\n") - data.count(header.separator.encode()) > 10 * MAX_UNUSABLE_LINES:
        raise LimitError(f"more than the limit of {10 * MAX_UNUSABLE_LINES:,} lines with no cells")
    try:
        cells = arrow_csv.read_csv(
            pa.BufferReader(data or b"\n"),
            # Only a single thread can tell the numbers of the rows that it skips.
            arrow_csv.ReadOptions(use_threads=False, block_size=MAX_ROW_BYTES, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=header.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=note,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        if len(misfits) > MAX_UNUSABLE_LINES:
            raise LimitError(
                f"more than the limit of {MAX_UNUSABLE_LINES:,} damaged rows"
            ) from None
        raise LimitError(
            f"a row is longer than the limit of {MAX_ROW_BYTES >> 20} MiB, "
            "or a quotation mark is never closed"
        ) from None
    return cells, misfits


def _line_numbers(data: bytes, cells: Any, misfits: list[Any], above: int) -> tuple[Ints, Ints]:
    """The line on which each parsed row starts, and each misfit."""
    import pyarrow.compute as pc

    fits = np.ones(len(cells) + len(misfits), np.bool_)
    fits[[row.number - 1 for row in misfits]] = False
    heights = np.ones(len(fits), np.int64)
    if data.count(b"\n") + (not data.endswith(b"\n")) > len(fits):
        heights[~fits] += np.array([row.text.count("\n") for row in misfits], np.int64)
        for column in cells.columns:
            heights[fits] += pc.count_substring(column, "\n").fill_null(0).to_numpy()
    starts = above + 1 + np.cumsum(heights) - heights
    return starts[fits], starts[~fits]
