"""The ledger's columns, in order."""

from typing import Final

LABELS: Final = (
    "request_id",
    "timestamp",
    "conversation",
    "provider",
    "model",
    "currency",
    "source",
    "agent",
    "kind",
)
TOKENS: Final = (
    "input_tokens",
    "cached_input_tokens",
    "uncached_input_tokens",
    "cache_created_tokens",
    "cache_created_long_tokens",
    "output_tokens",
    "reasoning_tokens",
)
MONEY: Final = (
    "estimated_input_cost",
    "estimated_cached_input_cost",
    "estimated_cache_write_cost",
    "estimated_output_cost",
    "estimated_cost",
    "estimated_cache_storage_cost",
    "estimated_cache_creation_cost",
    "estimated_tool_cost",
    "total_cost",
    "total_cost_max",
    "reported_cost",
    "cost_without_caching",
    "net_savings",
)
REMARKS: Final = ("cache_status", "unknown_reason", "adjustments")
LEDGER_COLUMNS: Final = LABELS + TOKENS + MONEY + REMARKS

LOGGED: Final = "logged_"
"""Starts the name under which a ledger carries one of its trace's further columns."""

CLASHING: Final = "_in_log"
"""Ends the name of a user's column that is named like one of a trace's or a ledger's."""

SUMMED_CALLS: Final = "summed_calls"
"""An extra column: how many calls a table's row adds up."""

STATED_STORAGE: Final = "stated_storage_cost"
"""An extra column: a log's own figure for storage whose lifetime it does not give."""

LOGGED_CURRENCY: Final = "USD"
"""The currency of a trace's `reported_cost`."""

FORMULA: Final = r"'*[=+\-@\t\r]"
"""How text starts that a spreadsheet would run. A CSV file holds it behind one more `'`."""

NOTES_KEY: Final = b"cacheworth"
"""Where a Parquet ledger's metadata holds its assumptions, skipped input and hash."""
