"""OpenRouter's activity export."""

from typing import Any, Final

import numpy as np
import pandas as pd

from cacheworth.model.arrays import Floats
from cacheworth.readers.rounds import cost_text
from cacheworth.readers.tables import cells
from cacheworth.readers.tables.names import find_column
from cacheworth.readers.tables.table import Table

_PRICED_VARIANTS: Final = ("free", "batch")
_OTHER_CHARGES: Final = "the row has a search or file charge that its counts do not show"


def is_activity(table: Table) -> bool:
    return all(find_column(name, table.headers) for name in ("model_permaslug", "tokens_prompt"))


def activity_columns(table: Table, columns: dict[str, Any]) -> dict[str, Any]:
    """What the export says beyond its plain `columns`."""

    def text(name: str) -> cells.Column:
        return pd.Series(columns.get(name), table.frame.index, dtype="str")

    def numbers(name: str) -> Floats:
        header = find_column(name, table.headers)
        if header is None:
            return np.full(len(table), np.nan)
        return cells.to_floats(cells.decimal_text(table, header))

    found: dict[str, Any] = {
        "api": pd.Series("openrouter", table.frame.index),
        "provider": ("openrouter/" + text("provider")).fillna("openrouter"),
    }
    if header := find_column("variant", table.headers):
        variant, model = cells.as_text(table.frame[header]).str.lower(), text("model")
        plain = ~variant.isin(_PRICED_VARIANTS) | model.str.contains(":")
        found["model"] = model.where(plain, model + ":" + variant)
    if (own_key := numbers("byok_usage_inference") > 0).any():
        # With the user's own key, the provider bills the inference and OpenRouter only its fee.
        whole = np.nan_to_num(numbers("cost_total")) + numbers("byok_usage_inference")
        found["reported_cost"] = text("reported_cost").mask(
            own_key, pd.Series(whole).map(cost_text)
        )
    if (others := (numbers("cost_web_search") > 0) | (numbers("cost_file_processing") > 0)).any():
        found["unknown_reason"] = text("unknown_reason").mask(others, _OTHER_CHARGES)
    if "timestamp" in columns:
        waits = {"first_token_at": "time_to_first_token_ms", "finished_at": "generation_time_ms"}
        for name, column in waits.items():
            if header := find_column(column, table.headers):
                milliseconds, _ = cells.whole_numbers(table, header)
                wait = pd.to_timedelta(np.where(milliseconds > 0, milliseconds, np.nan), unit="ms")
                found[name] = (columns["timestamp"] + wait).as_unit("us")
    return found
