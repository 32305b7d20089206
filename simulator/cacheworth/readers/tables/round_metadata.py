"""Round metadata of a client that keeps cache resources: its created tokens are allocations."""

from typing import Any, Final

import numpy as np
import pandas as pd

from cacheworth.model.arrays import UNKNOWN
from cacheworth.model.ledger_columns import LOGGED_CURRENCY, STATED_STORAGE
from cacheworth.model.trace import Trace, nullable
from cacheworth.readers.rounds import cost_text
from cacheworth.readers.tables import cells
from cacheworth.readers.tables.table import Table

_STORAGE: Final = "estimated_cache_storage_cost"
ESTIMATES: Final = (
    *("estimated_input_cost", "estimated_cached_input_cost", "estimated_output_cost"),
    *("estimated_cost", _STORAGE),
)


def is_round_metadata(table: Table, columns: dict[str, Any]) -> bool:
    if "storage_seconds" in columns or "estimated_cache_write_cost" in table.frame:
        return False
    if _STORAGE in table.frame or "cache_status" not in columns:
        return _STORAGE in table.frame
    # Only a resource can be created and read in full by one and the same round.
    rounds = Trace.from_columns(columns)
    created = rounds.counts("cache_created_tokens")
    read_whole = (created > 0) & (created == rounds.counts("cached_input_tokens"))
    return bool((rounds.equals("cache_status", "created") & read_whole).any())


def allocation_columns(table: Table, columns: dict[str, Any]) -> dict[str, Any]:
    """What the metadata says beyond its plain `columns`."""
    rounds = Trace.from_columns(columns)
    created = rounds.counts("cache_created_tokens")
    attempted = rounds.equals("cache_status", "created", "fallback")
    allocates = (created > 0) | (attempted & (created < 0))
    none_made = rounds.equals("cache_status", "reused", "disabled", "below_minimum")
    lifetime = np.nan_to_num(rounds.seconds("request_ttl"), nan=UNKNOWN)
    found: dict[str, Any] = {
        "cache_created_tokens": nullable(np.where(none_made & (created < 0), 0, created)),
        "storage_seconds": np.where(allocates, lifetime, np.nan),
        "request_ttl": np.full(len(table), np.nan),
    }
    currency = table.frame.get("currency", pd.Series([], dtype="str")).dropna()
    if (cells.strings(currency).str.upper() != LOGGED_CURRENCY).any():
        return found
    storage = np.full(len(table), np.nan)
    if _STORAGE in table.frame:
        found[STATED_STORAGE] = cells.decimal_text(table, _STORAGE).where(allocates)
        storage = cells.to_floats(found[STATED_STORAGE])
    if "estimated_cost" in table.frame and "reported_cost" not in columns:
        generation = cells.to_floats(cells.decimal_text(table, "estimated_cost"))
        whole = pd.Series(generation + np.where(allocates, storage, 0))
        found["reported_cost"] = whole.map(cost_text, na_action="ignore")
    return found
