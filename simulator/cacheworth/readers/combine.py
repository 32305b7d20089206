"""From what the files and frames held to one checked trace."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cacheworth.model.arrays import release_memory
from cacheworth.model.errors import InputError
from cacheworth.model.notes import Skipped
from cacheworth.model.trace import Trace
from cacheworth.readers.assemble import WORKING_COLUMNS, assemble, working
from cacheworth.readers.formats import TABLE_FORMAT
from cacheworth.readers.joins.batches import join_batches
from cacheworth.readers.joins.duplicates import without_duplicates
from cacheworth.readers.joins.resources import book_resources
from cacheworth.readers.joins.spans import innermost_spans
from cacheworth.readers.log import Findings
from cacheworth.readers.options import ReadOptions
from cacheworth.readers.sources import Source

_FAULTS_SHOWN = 5
_PATHS_SHOWN = 3


def combine(found: Findings, objects: Sequence[object], options: ReadOptions) -> Trace:
    """One trace of the files' findings and of the frames and traces that were given."""
    traces = [*_from_files(found, options), *(_from_object(each, options) for each in objects)]
    trace = Trace.concat(traces or [Trace(pd.DataFrame())])
    trace = without_duplicates(trace) if len(traces) > 1 else trace
    skipped = sorted((*found.skipped, *trace.skipped), key=lambda s: (s.file, s.line or 0))
    trace = replace(trace, skipped=tuple(skipped))
    return _with_defaults(trace, model=options.model, provider=options.provider)


def _from_files(found: Findings, options: ReadOptions) -> Iterator[Trace]:
    if found.batches:
        calls = without_duplicates(innermost_spans(assemble(found.batches)))
        logs = book_resources(join_batches(calls))
        frame = logs.frame.drop(columns=list(map(working, WORKING_COLUMNS)), errors="ignore")
        yield replace(logs, frame=frame, assumptions=tuple(found.assumptions))
    for source, lines, records in found.tables:
        yield _read_frame(pd.DataFrame(records, dtype=object), options, source.name, lines)
    for source, damage in found.unrecognised:
        if (table := _read_table(source, options)) is not None:
            release_memory()
            yield without_duplicates(table)
        elif source.named and source.size:
            cause = f"line {damage.line}: {damage.reason}" if damage else _unknown(options)
            raise InputError(f"{source.name}: {cause}")
        else:
            cause = _unknown(options) if source.size else "empty"
            found.skipped.append(damage or Skipped(source.name, None, cause, damaged=False))


def _from_object(value: object, options: ReadOptions) -> Trace:
    if isinstance(value, pd.DataFrame):
        return _read_frame(value, options)
    if not isinstance(value, Trace):
        raise InputError(f"cannot read a {type(value).__name__}; give paths or a DataFrame")
    return value


def _unknown(options: ReadOptions) -> str:
    if options.format:
        return f"not in the {options.format} format"
    return (
        "unknown format: not a log, trace or table of usage that cacheworth reads "
        "(for a table, name its counts with --column input_tokens=THEIRS)"
    )


def _read_table(source: Source, options: ReadOptions) -> Trace | None:
    from cacheworth.readers.tables import read_table_file

    if not source.size or options.format not in {None, TABLE_FORMAT}:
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


def check_input(rounds: int, skipped: Sequence[Skipped], paths: list[str], strict: bool) -> None:
    """Refuse input that is empty, or damaged if `strict`."""
    damaged = [skip for skip in skipped if skip.damaged]
    if not rounds:
        name = ", ".join(paths[:_PATHS_SHOWN]) or "the input"
        raise InputError(f"no model calls in {name}{_listed(damaged or list(skipped))}")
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
