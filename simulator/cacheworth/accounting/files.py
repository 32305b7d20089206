"""Tables written as CSV, JSON Lines or Parquet, a slice of rows at a time."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO, Final

import numpy as np
import pandas as pd
import pyarrow as pa

from cacheworth.accounting.amounts import DECIMAL, Amounts, Columns, money_text
from cacheworth.model.errors import InputError
from cacheworth.model.files import atomic_write
from cacheworth.model.ledger_columns import FORMULA

_TEXT: Final = pa.large_string()


def write_frame(frame: pd.DataFrame, path: str | Path) -> None:
    """Write any result's frame in the format of the path's ending. A named index is kept."""
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index()
    write_slices([{str(name): column for name, column in frame.items()}], path)


def write_slices(
    slices: Iterable[Columns], path: str | Path, metadata: Mapping[bytes, bytes] | None = None
) -> None:
    """Write one or more slices of a table. Only Parquet has a place for `metadata`."""
    ending = Path(path).suffix.lower()
    if ending not in {".csv", ".jsonl", ".parquet"}:
        raise InputError(f"{path}: cannot tell the format; end it in .csv, .jsonl or .parquet")
    with atomic_write(path) as file:
        if ending == ".parquet":
            _write_parquet(file, iter(slices), metadata)
            return
        for number, columns in enumerate(slices):
            if ending == ".jsonl":
                file.write(_json_lines(columns))
                continue
            if number == 0:
                file.write(_csv_lines({name: pd.Series([name]) for name in columns}))
            file.write(_csv_lines(columns))


def _write_parquet(file: BinaryIO, slices: Iterator[Columns], metadata: Any) -> None:
    import pyarrow.parquet as pq

    tables = (pa.table({name: _to_arrow(c) for name, c in each.items()}) for each in slices)
    first = next(tables)
    schema = first.schema.with_metadata(metadata or {})
    # Amounts and ids seldom repeat, so dictionaries and statistics of them only cost time.
    repeating = [
        f.name for f in schema if f.type != DECIMAL and f.name not in {"request_id", "source"}
    ]
    options = {"use_dictionary": repeating, "write_statistics": repeating}
    with pq.ParquetWriter(file, schema, **options) as writer, ThreadPoolExecutor(1) as thread:
        writing = thread.submit(writer.write_table, first)
        for table in tables:  # Each is worked out while the one before is written.
            writing.result()
            writing = thread.submit(writer.write_table, table)
        writing.result()


def _to_arrow(column: "pd.Series[Any] | Amounts") -> Any:
    if isinstance(column, Amounts):
        return column.to_arrow()
    if column.dtype == object:
        if pd.api.types.infer_dtype(column) == "decimal":
            return Amounts.parse(
                pa.array(column.map(_spelled, na_action="ignore"), from_pandas=True)
            ).to_arrow()
        return pa.array(column.map(_spelled, na_action="ignore").astype("str"))
    values = pa.array(column)
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def _spelled(value: object) -> str | None:
    return money_text(value) if isinstance(value, Decimal) else str(value)


def _cells(column: "pd.Series[Any] | Amounts", quoted: Callable[[Any], Any], mark: str) -> Any:
    """A column as text. Text goes through `quoted`; money and times stand between `mark`s."""
    import pyarrow.compute as pc

    if isinstance(column, Amounts):
        return _joined(mark, column.to_text(), mark)
    values = _to_arrow(column)
    if values.type == DECIMAL:
        return _cells(Amounts.parse(values), quoted, mark)
    if pa.types.is_timestamp(values.type):
        text = values.cast(pa.timestamp("us"), safe=False).cast(_TEXT)
        return _joined(mark, pc.replace_substring(text, " ", "T"), "Z" + mark)
    if pa.types.is_floating(values.type):
        text = pc.if_else(pc.is_finite(values), values, None).cast(_TEXT)
        return pc.replace_substring_regex(text, r"^(-?\d+)$", r"\1.0")
    if pa.types.is_integer(values.type) or pa.types.is_boolean(values.type):
        return values.cast(_TEXT)
    return quoted(pa.array(column.astype("str"), _TEXT) if values.type != _TEXT else values)


def _csv_lines(columns: Columns) -> Any:
    import pyarrow.compute as pc

    def quoted(text: Any) -> Any:
        if not pc.any(pc.match_substring_regex(text, f'^{FORMULA}|[",;\t\r\n]')).as_py():
            return text
        text = pc.replace_substring_regex(text, f"^({FORMULA})", r"'\1")
        return _joined('"', pc.replace_substring(text, '"', '""'), '"')

    cells = [_cells(column, quoted, "").fill_null("") for column in columns.values()]
    return _bytes(_joined(_joined(*cells, between=","), "\n"))


def _json_lines(columns: Columns) -> Any:
    import pyarrow.compute as pc

    def quoted(text: Any) -> Any:
        if not pc.any(
            pc.match_substring_regex(text, r'["\\\x00-\x1f\x{85}\x{2028}\x{2029}]')
        ).as_py():
            return _joined('"', text, '"')
        coded = text.dictionary_encode()
        escaped = [json.dumps(value) for value in coded.dictionary.to_pylist()]
        return pa.array(escaped, _TEXT).take(coded.indices)

    parts: list[Any] = []
    for name, column in columns.items():
        parts.append(f"{',' if parts else '{'}{json.dumps(name)}:")
        parts.append(_cells(column, quoted, '"').fill_null("null"))
    return _bytes(_joined(*parts, "}\n"))


def _joined(*parts: Any, between: str = "") -> Any:
    import pyarrow.compute as pc

    values = [pa.scalar(p, _TEXT) if isinstance(p, str) else p for p in (*parts, between)]
    return pc.binary_join_element_wise(*values)


def _bytes(lines: Any) -> Any:
    """The text of a fresh array of strings, which lies end to end in its buffer."""
    _, offsets, data = lines.buffers()
    return data[: np.frombuffer(offsets, np.int64)[len(lines)]] if len(lines) else b""
