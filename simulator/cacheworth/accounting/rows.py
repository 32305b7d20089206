"""A ledger's columns other than money."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Final

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from cacheworth.accounting.bill import labelled
from cacheworth.accounting.charges import uncached_tokens
from cacheworth.model.ledger_columns import CLASHING, LEDGER_COLUMNS, LOGGED, LOGGED_CURRENCY
from cacheworth.model.trace import COLUMNS, Trace, nullable
from cacheworth.readers.rounds import derived_id

FINDINGS: Final = ("provider", "cache_status", "unknown_reason")
"""The columns that pricing works out, which take the place of the trace's own."""

_ORDINARY: Final = ("standard", "default", "auto", "global", "not_available", "", False)
_PRICE_CONDITIONS: Final = (
    "service_tier",
    "speed",
    "region",
    "web_search_requests",
    "unpriced_tools",
    "passes",
    "free",
    "storage_seconds",
    "unknown_reason",
)
_RESTATED: Final = (*LEDGER_COLUMNS, "source_file", "source_line")


class Rows:
    """Builds each column when it is asked for, so that totals need none of the text."""

    def __init__(self, trace: Trace, currency: str, finding: Callable[[str], Any]) -> None:
        self.trace, self.currency, self._finding = trace, currency, finding
        self._found: dict[str, Any] = {}

    def column(self, name: str, rows: slice = slice(None)) -> "pd.Series[Any]":
        part = Trace(self.trace.frame.iloc[rows].reset_index(drop=True))
        if name in FINDINGS:
            if name not in self._found:
                self._found[name] = pd.Categorical(self._finding(name))
            values = self._found[name][rows]
        elif name == "currency":
            values = labelled(np.zeros(len(part), np.int8), [self.currency])
        elif name in self.extras:
            values = part.frame[self.extras[name]]
        else:
            own = name.removeprefix(LOGGED)
            derive = _DERIVED.get(name) or _DERIVED.get(own)
            values = derive(part) if derive else part.column(own)
        return pd.Series(values, name=name, copy=False)

    def has(self, name: str) -> bool:
        own = name.removeprefix(LOGGED)
        return name in LEDGER_COLUMNS or name in self.extras or own in self.trace.frame

    @cached_property
    def extras(self) -> dict[str, str]:
        """The user's columns: each one's name in the ledger, and in the trace."""
        names = {}
        for name in self.trace.extra_columns:
            # A name that only a trace has a use for is the user's again in the ledger.
            given = name.removesuffix(CLASHING)
            shown = given if given in COLUMNS and given not in LEDGER_COLUMNS else name
            names[shown + CLASHING * (shown in LEDGER_COLUMNS)] = name
        return names

    def price_conditions(self) -> list[str]:
        """The trace's columns without which some round would be priced differently."""
        trace = self.trace
        names = [name for name in _PRICE_CONDITIONS if _departs(trace, name)]
        if "request_ttl" in trace.frame:
            undivided = trace.counts("cache_created_long_tokens") < 0
            written = trace.counts("cache_created_tokens") > 0
            if (undivided & written & (trace.seconds("request_ttl") > 0)).any():
                names.append("request_ttl")
        if "provider" in trace.frame and _provider_with_host(trace).notna().any():
            names.append("provider")
        if self.currency != LOGGED_CURRENCY and "reported_cost" in trace.frame:
            names.append("reported_cost")
        return [LOGGED + name for name in names]

    def replay_conditions(self) -> list[str]:
        """The trace's columns that hold something and that the ledger does not restate."""
        frame = self.trace.frame
        held = (name for name in COLUMNS if name in frame and name not in _RESTATED)
        return [LOGGED + name for name in held if frame[name].notna().any()]


def _departs(trace: Trace, name: str) -> bool:
    if name not in trace.frame:
        return False
    values = trace.frame[name].dropna()
    return len(values) > 0 if name == "passes" else any(v not in _ORDINARY for v in values.unique())


def _source(trace: Trace) -> Any:
    import pyarrow.compute as pc

    files, lines = (
        pa.array(trace.column(name)).cast(pa.large_string())
        for name in ("source_file", "source_line")
    )
    located = pc.binary_join_element_wise(files, lines, pa.scalar(":", pa.large_string()))
    return pd.array(pc.coalesce(located, files), dtype="str")


def _kind(trace: Trace) -> Any:
    codes, kinds = trace.labels("kind")
    return labelled(codes + 1, ["call", *kinds])


def _passes(trace: Trace) -> Any:
    def as_json(passes: Any) -> str:
        listed = [each._asdict() for each in passes]
        return msgspec.json.encode(listed).decode()

    return trace.column("passes").dropna().map(as_json).astype("str").reindex(trace.frame.index)


def _scope(trace: Trace) -> Any:
    """Scopes are often named for API keys, and a replay needs only to tell them apart."""
    codes, scopes = trace.labels("scope")
    named = [s if s.startswith("scope-") else derived_id("scope", s) for s in scopes]
    return labelled(codes, named)


def _provider_with_host(trace: Trace) -> "pd.Series[Any]":
    codes, providers = trace.labels("provider")
    return pd.Series(labelled(codes, [name if "/" in name else None for name in providers]))


_DERIVED: Final[dict[str, Callable[[Trace], Any]]] = {
    "source": _source,
    "kind": _kind,
    "uncached_input_tokens": lambda trace: nullable(uncached_tokens(trace)),
    "passes": _passes,
    "scope": _scope,
    LOGGED + "provider": _provider_with_host,
}
