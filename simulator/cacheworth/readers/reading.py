"""`read`: whatever the user has, as one trace.

Readers and pandas are imported only once workers have started, so that no core waits for them.
"""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Final, TypeAlias

from cacheworth.model.errors import InputError
from cacheworth.readers.options import ReadOptions
from cacheworth.readers.sources import Source, find_sources
from cacheworth.readers.workers import started

if TYPE_CHECKING:
    import pandas as pd

    from cacheworth.model.trace import Trace
    from cacheworth.readers.log import Findings

Input: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | Trace"

_TABLE_ALIASES: Final = ("csv", "tsv", "parquet", "ledger")


def read(
    paths: "Input | Iterable[Input]",
    *,
    format: str | None = None,
    model: str | None = None,
    provider: str | None = None,
    strict: bool = False,
    columns: Mapping[str, str] | None = None,
    input_includes_cached: bool | None = None,
    conversation: str | None = None,
    day_first: bool | None = None,
) -> "Trace":
    """Read files, folders, globs, `sample:NAME` or DataFrames as one trace.

    Formats are told from content and can be mixed. A call that appears twice counts once. Damaged
    lines are listed in `Trace.skipped`, or refused if `strict`. `ReadOptions` describes the rest.
    """
    options = ReadOptions(
        checked_format(format),
        model,
        provider,
        strict,
        dict(columns or {}),
        input_includes_cached,
        conversation,
        day_first,
    )
    is_single = isinstance(paths, str | bytes | Mapping) or hasattr(paths, "columns")
    inputs = list(paths) if isinstance(paths, Iterable) and not is_single else [paths]
    files = [os.fsdecode(each) for each in inputs if isinstance(each, str | bytes | os.PathLike)]
    objects = [each for each in inputs if not isinstance(each, str | bytes | os.PathLike)]
    sources, passed_over = find_sources(files)
    found = scan_sources(sources, options)
    found.skipped[:0] = passed_over

    from cacheworth.model.trace import Trace
    from cacheworth.readers.combine import check_input, combine

    if isinstance(paths, Trace):
        return paths
    trace = combine(found, objects, options)
    check_input(len(trace), trace.skipped, files, strict)
    return trace


def checked_format(format: str | None) -> str | None:
    if not (name := (format or "").strip().lower().replace("_", "-")):
        return None
    from cacheworth.readers.formats import FORMATS, TABLE_FORMAT

    if name not in (*FORMATS, *_TABLE_ALIASES):
        raise InputError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    return name if name in FORMATS else TABLE_FORMAT


def scan_sources(sources: list[Source], options: ReadOptions) -> "Findings":
    with started(sum(source.work for source in sources)) as workers:
        from cacheworth.readers.parallel import scan_all

        return scan_all(sources, options, workers)
