"""A ledger's columns other than money."""

import hashlib
from collections.abc import Callable
from typing import Any, Final

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from cacheworth.accounting.bill import labelled
from cacheworth.accounting.charges import uncached_tokens
from cacheworth.model.ledger_columns import LEDGER_COLUMNS, LOGGED, LOGGED_CURRENCY
from cacheworth.model.trace import COLUMNS, Trace, nullable

FINDINGS: Final = ("provider", "cache_status", "unknown_reason")
"""The columns that pricing works out, which take the place of the trace's own."""

_ORDINARY: Final = ("standard", "default", "auto", "global", "not_available", "", False)
_PRICE_CONDITIONS: Final = (
    "service_tier",
    "speed",
    "region",
    "web_search_requests",
    "passes",
    "free",
    "storage_seconds",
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
                self._found[name] = self._finding(name)
            values = self._found[name][rows]
        elif name == "currency":
            values = labelled(np.zeros(len(part), np.int8), [self.currency])
        else:
            values = _DERIVED[name](part) if name in _DERIVED else part.column(name)
        return pd.Series(values, name=name, copy=False)

    @property
    def extras(self) -> list[str]:
        return [name for name in self.trace.extra_columns if name not in LEDGER_COLUMNS]

    def price_conditions(self) -> list[str]:
        """The further columns without which some round would be priced differently."""
        trace = self.trace
        names = [name for name in _PRICE_CONDITIONS if _departs(trace, name)]
        if "request_ttl" in trace.frame:
            undivided = trace.counts("cache_created_long_tokens") < 0
            written = trace.counts("cache_created_tokens") > 0
            if (undivided & written & (trace.seconds("request_ttl") > 0)).any():
                names.append("request_ttl")
        if "provider" in trace.frame and _provider_with_host(trace).notna().any():
            names.append(LOGGED["provider"])
        if _departs(trace, "unknown_reason"):
            names.append(LOGGED["unknown_reason"])
        if self.currency != LOGGED_CURRENCY and _departs(trace, "reported_cost"):
            names.append(LOGGED["reported_cost"])
        return names

    def trace_columns(self) -> list[str]:
        """The trace's own columns that hold something and that the ledger does not restate."""
        frame = self.trace.frame
        held = (name for name in COLUMNS if name in frame and name not in _RESTATED)
        return [name for name in held if frame[name].notna().any()]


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
        listed = [{"kind": p.kind, "model": p.model, **p.usage._asdict()} for p in passes]
        return msgspec.json.encode(listed).decode()

    return trace.column("passes").dropna().map(as_json).astype("str").reindex(trace.frame.index)


def _scope(trace: Trace) -> Any:
    """Scopes are often named for API keys, and a replay needs only to tell them apart."""
    codes, scopes = trace.labels("scope")
    digests = [hashlib.sha256(scope.encode()).hexdigest()[:16] for scope in scopes]
    named = [
        scope if scope.startswith("scope-") else f"scope-{digest}"
        for scope, digest in zip(scopes, digests, strict=True)
    ]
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
    LOGGED["provider"]: _provider_with_host,
    LOGGED["unknown_reason"]: lambda trace: trace.column("unknown_reason"),
    LOGGED["reported_cost"]: lambda trace: trace.column("reported_cost"),
}
