"""`read`: whatever the user has, as one trace.

pandas is imported only once files are being read, so that workers are busy while it loads.
"""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Final, TypeAlias

from cacheworth.model.errors import InputError
from cacheworth.readers.formats import READERS, TABLE_FORMAT
from cacheworth.readers.log import Findings
from cacheworth.readers.options import ReadOptions
from cacheworth.readers.parallel import Task, scan_all
from cacheworth.readers.sources import Source, find_sources
from cacheworth.readers.tasks import plan_tasks

if TYPE_CHECKING:
    import pandas as pd

    from cacheworth.model.trace import Trace

Input: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | Trace"

FORMATS: Final = tuple(READERS)
"""The names that `format` takes."""

_ALIASES: Final = dict.fromkeys(("csv", "tsv", "parquet", "ledger"), TABLE_FORMAT)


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
    name = (format or "").strip().lower().replace("_", "-")
    name = _ALIASES.get(name, name)
    if name and name not in FORMATS:
        raise InputError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    return name or None


def scan_sources(sources: list[Source], options: ReadOptions) -> Findings:
    tasks, work = plan_tasks(sources, options)
    return _merged(tasks, scan_all(tasks, work, options, _compact))


def _compact(findings: Findings) -> None:
    from cacheworth.readers.assemble import compact

    for batch in findings.batches:
        compact(batch)


def _merged(tasks: list[Task], results: list[Findings]) -> Findings:
    """One set of findings. Each part of a divided file numbered its lines from 1."""
    whole, lines_before = Findings(), 0
    for task, part in zip(tasks, results, strict=True):
        lines_before = lines_before if task[0].start else 0
        for batch in part.batches:
            batch.columns["source_line"] += lines_before
        whole.batches += part.batches
        whole.skipped += [s._replace(line=s.line and s.line + lines_before) for s in part.skipped]
        whole.assumptions |= part.assumptions
        whole.tables += part.tables
        whole.unrecognised += part.unrecognised
        lines_before += part.last_line
    return whole
