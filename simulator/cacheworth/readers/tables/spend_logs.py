"""LiteLLM's spend logs as a table. The cache counts lie in JSON cells, which its reader knows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cacheworth.model.trace import Trace
from cacheworth.readers.assemble import WORKING_COLUMNS, assemble, working
from cacheworth.readers.formats.litellm import LiteLLM, Payload
from cacheworth.readers.log import Findings, Log
from cacheworth.readers.options import ReadOptions
from cacheworth.readers.rounds import checked
from cacheworth.readers.sources import Source
from cacheworth.readers.tables import cells
from cacheworth.readers.tables.extras import extra_columns
from cacheworth.readers.tables.names import find_column
from cacheworth.readers.tables.plain import restated, time_columns
from cacheworth.readers.tables.table import Table

_TIMES = {
    "timestamp": "startTime",
    "first_token_at": "completionStartTime",
    "finished_at": "endTime",
}


def is_spend_log(table: Table, roles: Mapping[str, str]) -> bool:
    """True unless the cache counts have columns of their own, as in any plain table."""
    return "cached_input_tokens" not in roles and LiteLLM.recognises(_fields(table))


def read_spend_log(table: Table, roles: Mapping[str, str], options: ReadOptions) -> Trace:
    records = _records(table, roles, options)
    findings = Findings()
    log = Log(Source(table.source, table.source, 0, named=True), options, findings)
    reader = LiteLLM(log)
    for log.line, record in zip(table.lines[table.usable].tolist(), records, strict=True):
        with log.skipping_faults():
            reader.take(checked(record, Payload))
    reader.finish()
    findings.flush()

    own: dict[str, Any] = extra_columns(table, restated(roles) | {roles.get(r, "") for r in _TIMES})
    if options.conversation:
        own["conversation"] = cells.labels(table.frame[roles["conversation"]])
    trace = assemble(findings.batches) if findings.batches else Trace(pd.DataFrame())
    rows = np.searchsorted(table.lines, trace.counts("source_line"))
    return replace(
        trace,
        frame=trace.frame.drop(columns=list(map(working, WORKING_COLUMNS)), errors="ignore"),
        skipped=(*table.skipped, *findings.skipped),
        assumptions=(*table.assumptions, *findings.assumptions),
    ).assign(**{name: values.take(rows) for name, values in own.items()})


def _fields(table: Table) -> dict[str, str]:
    """LiteLLM's fields that the table has, each with its header."""
    found = {name: find_column(name, table.headers) for name in Payload.__struct_encode_fields__}
    return {name: h for name, h in found.items() if h is not None and h not in table.unwrapped}


def _records(table: Table, roles: Mapping[str, str], options: ReadOptions) -> list[dict[Any, Any]]:
    times = Trace.from_columns(time_columns(table, roles, options))
    columns: dict[str, Any] = {}
    for name, header in _fields(table).items():
        column = table.frame[header]
        if name in {"prompt_tokens", "completion_tokens"}:
            columns[name] = pd.Series(cells.counts(table, header), dtype=object).replace(-1, None)
        elif name in {"spend", "response_cost"}:
            columns[name] = cells.to_floats(cells.decimal_text(table, header))
        elif name == "cache_hit":
            columns[name] = cells.flags(column)
        else:
            is_nested = column.dtype == object and column.map(type).isin([dict, list]).any()
            columns[name] = column if is_nested else cells.as_text(column)
    columns |= {name: times.seconds(role) for role, name in _TIMES.items() if role in times.frame}
    frame = pd.DataFrame(columns)[table.usable].astype(object)
    return frame.where(frame.notna(), None).to_dict("records")
