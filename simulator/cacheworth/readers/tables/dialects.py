"""From a table to a trace: whose table it is, and what each of its columns is for."""

import numpy as np

from cacheworth.model.errors import InputError
from cacheworth.model.trace import Trace
from cacheworth.readers.options import ReadOptions
from cacheworth.readers.tables import ledgers, openrouter, round_metadata, spend_logs
from cacheworth.readers.tables.cells import filled
from cacheworth.readers.tables.extras import extra_columns
from cacheworth.readers.tables.names import find_column, find_roles, spelling
from cacheworth.readers.tables.plain import confirmed, plain_columns, restated
from cacheworth.readers.tables.rows import skip_other_rows
from cacheworth.readers.tables.table import Table
from cacheworth.readers.tables.usage import COUNT_ROLES


def read_table(table: Table, options: ReadOptions) -> Trace | None:
    """The table's rounds, or None if it has no column of input tokens."""
    mapping = dict(options.columns)
    if options.conversation:
        mapping["conversation"] = options.conversation
    roles = find_roles(table.headers, mapping)
    chosen = _chosen_headers(table, mapping)
    if "input_tokens" not in roles and "uncached_input_tokens" not in roles:
        return None
    _refuse_repeated_counts(table, roles)
    skip_other_rows(table, roles)
    if ledgers.is_ledger(table) and not options.columns:
        if options.conversation:
            table.frame["conversation"] = table.frame[roles["conversation"]]
        ledgers.restore_text(table)
        return ledgers.ledger_trace(table, options.day_first)
    roles = confirmed(table, roles, chosen)
    if spend_logs.is_spend_log(table, roles) and not options.columns:
        return spend_logs.read_spend_log(table, roles, options)

    _skip_rows_without_calls(table, roles)
    columns, used = plain_columns(table, roles, options), restated(roles)
    if openrouter.is_activity(table):
        columns |= openrouter.activity_columns(table, columns)
    elif round_metadata.is_round_metadata(table, columns):
        columns |= round_metadata.allocation_columns(table, columns)
        used |= set(round_metadata.ESTIMATES)
    if options.conversation and roles["conversation"] != "conversation":
        used.discard(roles["conversation"])
    return table.trace(columns | extra_columns(table, used))


def _chosen_headers(table: Table, mapping: dict[str, str]) -> set[str]:
    chosen = set()
    for ours, theirs in mapping.items():
        if (header := find_column(theirs, table.headers)) is None:
            raise InputError(
                f"{table.source}: no column {theirs!r} to read as {ours}; "
                f"there are: {', '.join(table.headers)}"
            )
        chosen.add(header)
    return chosen


def _refuse_repeated_counts(table: Table, roles: dict[str, str]) -> None:
    for header in (roles[role] for role in COUNT_ROLES if role in roles):
        for other in table.headers:
            twin = other != header and spelling(other.partition("#")[0]) == spelling(header)
            if twin and not table.frame[other].equals(table.frame[header]):
                raise InputError(f"{table.source}: two columns are named {header}; rename one")


def _skip_rows_without_calls(table: Table, roles: dict[str, str]) -> None:
    telling = np.zeros(len(table), np.bool_)
    for role in (*COUNT_ROLES, "model", "request_id", "cache_status"):
        if role in roles and len(rows := np.flatnonzero(~telling)):
            telling[rows] = filled(table.frame[roles[role]].iloc[rows])
    table.skip(~telling, "the row has no token count, model or id")
