"""From the readers' batches to a trace."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cacheworth.model.arrays import UNKNOWN
from cacheworth.model.prompts import BLOCK, Prompts
from cacheworth.model.trace import COLUMNS, TIME, Trace, moments, nullable
from cacheworth.readers.batch import TEXT_COLUMNS, Batch, Labels
from cacheworth.readers.hashes import Hashes

WORKING_COLUMNS = {
    "second_hand": "boolean",
    "role": "category",
    "link": "str",
    "parent_link": "str",
}
"""Used to join records across files, and then dropped. Named apart from any user's column."""

OWN_COLUMNS = {"prefix_chars": "Int64"}
"""Read by a replay, and carried into the ledger like a user's column."""


def working(name: str) -> str:
    return f"__{name}"


def compact(batch: Batch) -> None:
    """Let go of a batch's Python strings, which take several times the room."""
    for name in TEXT_COLUMNS & batch.columns.keys():
        batch.columns[name] = pa.array(batch.columns[name], pa.large_string())


def assemble(batches: list[Batch]) -> Trace:
    """Join compacted batches, emptying them on the way."""
    sizes = [batch.size for batch in batches]
    present = {name for batch in batches for name in batch.columns}
    columns = {}
    for name, dtype in {**COLUMNS, **OWN_COLUMNS, **WORKING_COLUMNS}.items():
        if name in present:
            parts = [batch.columns.pop(name, None) for batch in batches]
            columns[working(name) if name in WORKING_COLUMNS else name] = _joined(
                parts, sizes, dtype
            )
    bodies = prompts = None
    if "body" in present:
        bodies = _objects([batch.columns.pop("body", None) for batch in batches], sizes)
    if any(batch.prompts is not None for batch in batches):
        prompts = _prompts([batch.prompts or Prompts.empty(batch.size) for batch in batches])
    return Trace(pd.DataFrame(columns, copy=False), prompts, bodies)


def _prompts(parts: list[Prompts | Hashes]) -> Prompts:
    lengths = np.concatenate([part.lengths for part in parts])
    blocks = np.empty(lengths.sum(), BLOCK)
    rooms = np.split(blocks, np.cumsum([part.lengths.sum() for part in parts[:-1]], dtype=np.int64))
    with ThreadPoolExecutor() as threads:
        list(threads.map(_write, parts, rooms))
    return Prompts.from_lengths(lengths, blocks)


def _write(part: Prompts | Hashes, room: Any) -> None:
    if isinstance(part, Hashes):
        part.write(room)
    else:
        room[:] = part.blocks


def _joined(parts: list[Any], sizes: list[int], dtype: str) -> Any:
    pairs = list(zip(parts, sizes, strict=True))
    if dtype == "category":
        return _categories([part or Labels.same(None, size) for part, size in pairs])
    if dtype == "object":
        return _objects(parts, sizes)
    if dtype == "str":
        chunks = [pa.nulls(size, pa.large_string()) if p is None else p for p, size in pairs]
        return pd.array(pa.chunked_array(chunks), dtype="str")
    missing = np.nan if dtype in {TIME, "Float64"} else UNKNOWN
    values = np.concatenate([np.full(size, missing) if p is None else p for p, size in pairs])
    if dtype == TIME:
        return moments(values)
    if dtype == "Float64":
        return pd.arrays.FloatingArray(values, np.isnan(values))
    return nullable(values) if dtype == "Int64" else pd.arrays.BooleanArray(values > 0, values < 0)


def _categories(parts: list[Labels]) -> "pd.Categorical[str]":
    numbers: dict[str | None, int] = {None: UNKNOWN, "": UNKNOWN}
    codes = []
    for part in parts:
        recoded = [numbers.setdefault(name, len(numbers) - 2) for name in part.names]
        codes.append(np.array(recoded, np.int32)[part.codes])
    names = pd.Index(list(numbers)[2:], dtype="str")
    return pd.Categorical.from_codes(np.concatenate(codes), names)


def _objects(parts: list[Any], sizes: list[int]) -> Any:
    filled = (part or [None] * size for part, size in zip(parts, sizes, strict=True))
    return np.fromiter((value for part in filled for value in part), object, sum(sizes))
