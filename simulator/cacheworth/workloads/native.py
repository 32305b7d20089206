"""A generated trace as a native JSON Lines file."""

import gzip
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Final

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cacheworth.catalog import Catalog
from cacheworth.model.errors import InputError
from cacheworth.model.files import atomic_write
from cacheworth.model.prompts import Level, Prompts
from cacheworth.model.trace import Trace

KEYS: Final = (
    "api",
    "model",
    "timestamp",
    "first_token_at",
    "finished_at",
    "request_id",
    "conversation",
    "agent",
    "app",
    "compacted",
    "prefix_chars",
    "output_tokens",
)
BLOCKS_AT_ONCE: Final = 200_000


def write_native(trace: Trace, path: str | Path, catalog: Catalog | None = None) -> None:
    """Write one line a round, with its prompt as `segments`. A `.gz` name compresses it."""
    suffix = Path(path).suffix.lower()
    if suffix in (".csv", ".parquet"):
        raise InputError(f"{path}: a trace is written as JSON Lines; name it .jsonl or .jsonl.gz")
    if trace.prompts is None:
        raise InputError(f"{path}: only a trace with prompt segments can be written")
    frame = trace.assign(api=_apis(trace, catalog or Catalog.load())).frame.filter(KEYS)
    chunk = trace.prompts.offsets[:-1] // BLOCKS_AT_ONCE
    with (
        atomic_write(path) as file,
        gzip.GzipFile("", "wb", 1, file, mtime=0) if suffix == ".gz" else nullcontext(file) as out,
    ):
        for rows in np.split(np.arange(len(trace)), np.flatnonzero(np.diff(chunk)) + 1):
            out.write(_lines(frame.take(rows), trace.prompts.take(rows)))


def _apis(trace: Trace, catalog: Catalog) -> "pd.Categorical[Any]":
    codes, names = trace.labels("model")
    apis = [model and model.api for model in map(catalog.resolve, names)]
    return pd.Categorical([*apis, None]).take(codes)  # A null code, -1, takes the last.


def _lines(frame: pd.DataFrame, prompts: Prompts) -> Any:
    # A null value makes its whole member null, which is then left out.
    members = [_joined(f'"{key}":', _json(frame[key]), ",").fill_null("") for key in frame]
    lines = _joined("{", *members, '"segments":[', _segments(prompts), "]}\n")
    return _merged(pa.array([0, len(lines)]), lines, "")[0].as_buffer()


def _segments(prompts: Prompts) -> Any:
    digests, tokens, levels = (pa.array(prompts.blocks[k]) for k in ("digest", "tokens", "level"))
    names = pa.array([level.name.lower() for level in Level]).take(levels)
    ids = digests.view(pa.uint64()).cast("string")
    each = _joined('{"id":"', ids, '","tokens":', tokens.cast("string"), ',"level":"', names, '"}')
    return _merged(pa.array(prompts.offsets), each, ",")


def _json(column: "pd.Series[Any]") -> Any:
    """Each value as JSON text."""
    import msgspec

    if isinstance(column.dtype, pd.DatetimeTZDtype):
        naive = pa.array(column.dt.tz_localize(None)).cast("string")
        return _joined('"', pc.replace_substring(naive, " ", "T"), 'Z"')
    if column.dtype not in ("str", "category"):
        return pa.array(column).cast("string")
    codes, labels = column.factorize()
    texts = msgspec.json.Encoder().encode_lines(labels.tolist()).splitlines()
    return pa.array(texts, "string").take(pa.array(codes, mask=codes < 0))


def _joined(*parts: Any) -> Any:
    return pc.binary_join_element_wise(*parts, "")


def _merged(offsets: Any, texts: Any, separator: str) -> Any:
    """One text for each run of `texts` between two offsets."""
    return pc.binary_join(pa.ListArray.from_arrays(offsets, texts), separator)
