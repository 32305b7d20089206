"""Any table of usage, read by what its columns are called."""

import re
from collections.abc import Mapping
from typing import Any, Final

import numpy as np
import pandas as pd

from cacheworth.adapters.meter import OTHER_RATES, UNCOUNTED
from cacheworth.model.arrays import UNKNOWN, Ints
from cacheworth.model.ledger_columns import LEDGER_COLUMNS, LOGGED_CURRENCY, SUMMED_CALLS
from cacheworth.model.notes import Assumption
from cacheworth.model.trace import categories, moments, nullable
from cacheworth.readers.options import ReadOptions
from cacheworth.readers.rounds import derived_id
from cacheworth.readers.tables import cells
from cacheworth.readers.tables.dates import times
from cacheworth.readers.tables.names import squashed
from cacheworth.readers.tables.table import Table
from cacheworth.readers.tables.usage import COUNT_ROLES, Counts

_LABELS: Final = (
    *("conversation", "model", "provider", "agent", "kind", "cache_status"),
    *("service_tier", "speed", "region", "cache_resource", "app"),
)
_VOCABULARIES: Final = {
    "kind": {"call", "failed", "allocation", "warm-up", "ping"},
    "cache_status": {"disabled", "below_minimum", "created", "reused", "fallback", "missed"},
    "speed": {"standard", "fast"},
    "batch": {"true", "false"},
}
"""Common words as headers: such a column is ours only if its values are."""
_TIERS: Final = {"standard", "default", "auto", "batch", "flex", "priority"}


def confirmed(table: Table, roles: Mapping[str, str], chosen: set[str]) -> dict[str, str]:
    """The roles that the user has `chosen`, and those others that the cells bear out."""
    return {
        role: header
        for role, header in roles.items()
        if header in chosen or _bears_out(table, roles, role)
    }


def _bears_out(table: Table, roles: Mapping[str, str], role: str) -> bool:
    column, name = table.frame[roles[role]], squashed(roles[role])
    if role in _VOCABULARIES:
        return set(_lowered(column[table.usable]).categories) <= _VOCABULARIES[role]
    if name == "tier":
        # More often a customer's plan.
        tiers = set(_lowered(column[table.usable]).categories)
        return bool(tiers & {"batch", "flex"}) and tiers <= _TIERS
    if name == "id":
        # An id that recurs on rows with other counts is that of a user or a conversation.
        compared = [roles[role], *(roles[r] for r in (*COUNT_ROLES, "timestamp") if r in roles)]
        rows = table.frame.loc[cells.filled(column), compared].apply(cells.strings)
        return bool(rows.duplicated().sum() == rows[roles[role]].duplicated().sum())
    if role == "time_of_day":
        dates = table.frame[roles["timestamp"]] if "timestamp" in roles else column
        is_clock = cells.matches(column, r"^\s*\d\d?:\d\d").any()
        return bool(is_clock and not cells.matches(dates, ":").any())
    if role == "timestamp" and name in {"time", "day", "epoch"}:
        # Small numbers under these names are more often durations or counters.
        return not bool((cells.to_floats(cells.as_text(column)) < 1e4).any())
    if role == "calls" or (role in COUNT_ROLES and "token" not in name):
        values, bad = cells.whole_numbers(table, roles[role])
        return role == "input_tokens" or bool((values >= 0).any() or not bad.any())
    if role == "reported_cost" and "currency" in roles:
        currencies = _lowered(table.frame[roles["currency"]][table.usable]).categories
        return set(currencies) <= {LOGGED_CURRENCY.lower(), "$"}
    return True


def plain_columns(table: Table, roles: Mapping[str, str], options: ReadOptions) -> dict[str, Any]:
    """The trace's columns, for every row of the table."""
    frame = table.frame
    counted = Counts(table, roles, options)
    usage = counted.usage()
    columns: dict[str, Any] = {name: nullable(counts) for name, counts in usage.items()}
    for role in (role for role in _LABELS if role in roles):
        found = cells.labels_of(table, roles[role])
        columns[role] = _lowered(pd.Series(found)) if role in _VOCABULARIES else found
    if "host" in roles and "provider" in roles:
        biller, host = (
            pd.Series(columns["provider"], dtype="str"),
            cells.as_text(frame[roles["host"]]),
        )
        is_routed = biller.str.lower() == "openrouter"
        columns["provider"] = biller.mask(is_routed & host.notna(), biller + "/" + host)
    columns |= time_columns(table, roles, options)
    if "request_id" in roles:
        columns["request_id"] = cells.as_text(frame[roles["request_id"]])
        if (
            "timestamp" not in columns
            and (dated := _times_in_ids(columns["request_id"])) is not None
        ):
            columns["timestamp"] = dated
    if "reported_cost" in roles:
        columns["reported_cost"] = _stated_costs(table, roles["reported_cost"])
    if "web_search_requests" in roles:
        columns["web_search_requests"] = nullable(cells.counts(table, roles["web_search_requests"]))
    for role in ("request_ttl", "storage_seconds"):
        if role in roles:
            columns[role] = cells.durations(table, roles[role])
    if "scope" in roles:
        scopes = cells.labels_of(table, roles["scope"])
        digests = [derived_id("scope", scope) for scope in scopes.categories]
        columns["scope"] = categories(scopes.codes, digests)
    if "batch" in roles:
        tiers = pd.Series(columns.get("service_tier"), frame.index, dtype="str")
        columns["service_tier"] = tiers.mask(cells.flags(frame[roles["batch"]]), "batch")
    return columns | _summed_calls(table, roles) | _unpriced(table, counted, usage)


def time_columns(table: Table, roles: Mapping[str, str], options: ReadOptions) -> dict[str, Any]:
    columns = {}
    for role in ("timestamp", "first_token_at", "finished_at"):
        if role in roles:
            column = table.frame[roles[role]]
            if role == "timestamp" and "time_of_day" in roles:
                clock = cells.as_text(table.frame[roles["time_of_day"]]).fillna("")
                column = (cells.as_text(column) + " " + clock).rename(roles[role])
            columns[role] = times(table, column, options.day_first)
    return columns


def restated(roles: Mapping[str, str]) -> set[str]:
    """The headers whose content the ledger's own columns show."""
    shown = {*LEDGER_COLUMNS, *COUNT_ROLES, "time_of_day", "calls"}
    return {header for role, header in roles.items() if role in shown}


def _unpriced(table: Table, counted: Counts, usage: Mapping[str, Ints]) -> dict[str, Any]:
    """Why rows cannot be priced although their counts are known."""
    audio = [h for h in table.headers if re.search("audio.*token|token.*audio", squashed(h))]
    if not audio and "total_tokens" not in counted.roles:
        return {}
    codes = np.where(counted.uncounted(usage), 0, UNKNOWN)
    for header in audio:
        codes[cells.whole_numbers(table, header)[0] > 0] = 1
    reasons = [UNCOUNTED, OTHER_RATES.format("audio")]
    return {"unknown_reason": categories(codes, reasons)} if (codes >= 0).any() else {}


def _stated_costs(table: Table, header: str) -> cells.Column:
    """A bad cost leaves its row usable, since tokens are priced without it."""
    costs = cells.decimal_text(table, header)
    null = np.flatnonzero(costs.isna().to_numpy() & table.usable)
    if len(bad := null[cells.filled(table.frame[header].iloc[null])]):
        more = f" and {len(bad) - 1:,} more" * (len(bad) > 1)
        where = f"unknown at {table.source}:{table.lines[bad[0]]}{more}"
        table.assumptions.append(Assumption("stated cost", where, f"{header} is not an amount"))
    return costs


def _times_in_ids(ids: cells.Column) -> Any:
    """OpenRouter's generation ids hold the second at which the call began."""
    if not ids.str.startswith("gen-").any():
        return None
    return moments(cells.to_floats(ids.str[4:14].where(cells.matches(ids, r"^gen-1\d{9}-"))))


def _summed_calls(table: Table, roles: Mapping[str, str]) -> dict[str, Any]:
    if "calls" not in roles:
        return {}
    calls = cells.counts(table, roles["calls"])
    if np.any(calls > 1):
        table.assumptions.append(
            Assumption(
                "Rows that add up several calls",
                "count as one round each, so a replay of them says little",
                f"the column {roles['calls']}",
            )
        )
    return {SUMMED_CALLS: nullable(calls)}


def _lowered(column: cells.Column) -> Any:
    found = cells.labels(column)
    codes, names = pd.factorize(found.categories.str.lower())
    return categories(np.append(codes, -1)[found.codes], names)
