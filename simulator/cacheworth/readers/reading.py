"""`read`: whatever the user has, as one trace."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Final

import numpy as np
import pandas as pd

from cacheworth.model.errors import InputError
from cacheworth.model.notes import Skipped
from cacheworth.model.trace import Trace
from cacheworth.readers.assemble import WORKING_COLUMNS, assemble, compact, working
from cacheworth.readers.formats import READERS
from cacheworth.readers.joins.batches import join_batches
from cacheworth.readers.joins.duplicates import without_duplicates
from cacheworth.readers.joins.resources import book_resources
from cacheworth.readers.joins.spans import innermost_spans
from cacheworth.readers.log import Findings
from cacheworth.readers.options import ReadOptions
from cacheworth.readers.parallel import Task, scan_all
from cacheworth.readers.sources import Source, find_sources
from cacheworth.readers.tasks import plan_tasks

Input = str | os.PathLike[str] | pd.DataFrame | Trace

TABLE_FORMATS: Final = ("table", "csv", "parquet", "openrouter", "ledger")
FORMATS: Final = tuple(dict.fromkeys((*READERS, *TABLE_FORMATS)))
"""The names that `format` takes."""

_FAULTS_SHOWN = 5


def read(
    paths: Input | Iterable[Input],
    *,
    format: str | None = None,
    model: str | None = None,
    provider: str | None = None,
    strict: bool = False,
    columns: Mapping[str, str] | None = None,
    input_includes_cached: bool | None = None,
    conversation: str | None = None,
    day_first: bool | None = None,
) -> Trace:
    """Read files, folders, globs, `sample:NAME` or DataFrames as one trace.

    Formats are told from content and can be mixed. A call that appears twice counts once. Damaged
    lines are listed in `Trace.skipped`, or refused if `strict`. `ReadOptions` describes the rest.
    """
    if isinstance(paths, Trace):
        return paths
    options = ReadOptions(
        _checked_format(format),
        model,
        provider,
        strict,
        dict(columns or {}),
        input_includes_cached,
        conversation,
        day_first,
    )
    is_single = isinstance(paths, str | bytes | pd.DataFrame | Mapping)
    inputs = list(paths) if isinstance(paths, Iterable) and not is_single else [paths]
    files = [_path(each) for each in inputs if not isinstance(each, pd.DataFrame | Trace)]
    sources, skipped = find_sources(files)
    traces = list(_read_files(sources, options, skipped))
    for each in inputs:
        if isinstance(each, pd.DataFrame | Trace):
            traces.append(each if isinstance(each, Trace) else _read_frame(each, options))
    trace = _combined(traces, skipped)
    _check(trace, ", ".join(files[:_FAULTS_SHOWN]) or "the input", strict)
    return _with_defaults(trace, model=model, provider=provider)


def _checked_format(format: str | None) -> str | None:
    name = format and format.strip().lower().replace("_", "-")
    if name and name not in FORMATS:
        raise InputError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    return name or None


def _path(value: object) -> str:
    if not isinstance(value, str | bytes | os.PathLike):
        raise InputError(f"cannot read a {type(value).__name__}; give paths or a DataFrame")
    return os.fsdecode(value)


def _read_files(
    sources: list[Source], options: ReadOptions, skipped: list[Skipped]
) -> Iterator[Trace]:
    if options.format in TABLE_FORMATS:
        found = _scan(sources, replace(options, format="table"))
    else:
        found = _scan(sources, options)
    skipped.extend(found.skipped)
    if found.batches:
        calls = without_duplicates(innermost_spans(assemble(found.batches)))
        logs = book_resources(join_batches(calls))
        yield replace(logs, assumptions=tuple(found.assumptions))
    for source, lines, records in found.tables:
        yield _read_frame(pd.DataFrame(records, dtype=object), options, source.name, lines)
    for source, damage in found.unrecognised:
        if (table := _read_table(source, options)) is not None:
            yield without_duplicates(table)
        elif source.named and source.size:
            cause = f"line {damage.line}: {damage.reason}" if damage else _unknown(options)
            raise InputError(f"{source.name}: {cause}")
        else:
            cause = _unknown(options) if source.size else "empty"
            skipped.append(damage or Skipped(source.name, None, cause, damaged=False))


def _unknown(options: ReadOptions) -> str:
    if options.format:
        return f"not in the {options.format} format"
    return "unknown format: not a log, trace or table of usage that cacheworth reads"


def _scan(sources: list[Source], options: ReadOptions) -> Findings:
    def receive(findings: Findings) -> None:
        for batch in findings.batches:
            compact(batch)

    tasks, work = plan_tasks(sources, options)
    return _merged(tasks, scan_all(tasks, work, options, receive))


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


def _read_table(source: Source, options: ReadOptions) -> Trace | None:
    from cacheworth.readers.tables import read_table_file

    if not source.size or options.format not in {None, *TABLE_FORMATS}:
        return None
    return read_table_file(source.path, options)


def _read_frame(
    frame: pd.DataFrame,
    options: ReadOptions,
    source: str = "DataFrame",
    lines: list[int] | None = None,
) -> Trace:
    from cacheworth.readers.tables import read_frame

    trace = read_frame(frame, options, source, lines)
    if trace is None:
        raise InputError(f"{source}: no column of token counts; map one to input_tokens")
    return without_duplicates(trace)


def _combined(traces: list[Trace], skipped: list[Skipped]) -> Trace:
    trace = Trace.concat(traces or [Trace(pd.DataFrame())])
    trace = without_duplicates(trace) if len(traces) > 1 else trace
    frame = trace.frame.drop(columns=list(map(working, WORKING_COLUMNS)), errors="ignore")
    return replace(trace, frame=frame, skipped=(*skipped, *trace.skipped))


def _check(trace: Trace, name: str, strict: bool) -> None:
    damaged = [skip for skip in trace.skipped if skip.damaged]
    if not len(trace):
        raise InputError(f"no model calls in {name}{_listed(damaged or list(trace.skipped))}")
    if strict and damaged:
        raise InputError(f"damaged input is refused under --strict{_listed(damaged)}")


def _listed(skips: list[Skipped]) -> str:
    more = [f"and {len(skips) - _FAULTS_SHOWN:,} more"] if len(skips) > _FAULTS_SHOWN else []
    return "".join(f"\n  {line}" for line in [*skips[:_FAULTS_SHOWN], *more])


def _with_defaults(trace: Trace, **defaults: str | None) -> Trace:
    for name, default in defaults.items():
        codes, labels = trace.labels(name) if default else (np.zeros(0, np.int64), [])
        if (codes < 0).any():
            labels = labels if default in labels else [*labels, default]
            codes[codes < 0] = labels.index(default)
            trace = trace.assign(**{name: pd.Categorical.from_codes(codes, pd.Index(labels))})
    return trace
