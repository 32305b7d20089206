"""A trace: one row for each model call, with whatever is known of its prompt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Final, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import union_categoricals

from cacheworth.model.arrays import UNKNOWN, Bools, Floats, Ints
from cacheworth.model.notes import Assumption, Skipped
from cacheworth.model.prompts import Prompts
from cacheworth.model.usage import UsageColumns

TIME: Final = "datetime64[us, UTC]"

COLUMNS: Final[Mapping[str, str]] = {
    "request_id": "str",
    "timestamp": TIME,  # the request's start, as nearly as the log shows it
    "first_token_at": TIME,
    "finished_at": TIME,
    "conversation": "category",  # one line of turns; each subagent has its own
    "agent": "category",  # main or subagent
    "kind": "category",  # call (also when null), failed, allocation, warm-up or ping
    "api": "category",  # the wire format that the provider spoke, where known
    "provider": "category",  # who bills, where the log says
    "model": "category",  # as the log spells it
    "source_file": "category",
    "source_line": "Int64",
    **dict.fromkeys(UsageColumns._fields, "Int64"),
    # What else decides the price.
    "service_tier": "category",
    "speed": "category",
    "region": "category",
    "request_ttl": "Float64",  # seconds, if all of the request's marks ask for the same TTL
    "web_search_requests": "Int64",
    "unpriced_tools": "boolean",  # it used a server tool whose fee the price table lacks
    "passes": "object",  # tuple[Pass, ...] where there are several; the counts are their sums
    "free": "boolean",  # usage is shown but not billed: a refusal, a response cache's hit
    "storage_seconds": "Float64",  # set where a cache resource is booked on this round
    "cache_resource": "category",  # the resource that the round uses or allocates
    "reported_cost": "str",  # decimal text, in US dollars
    # What else decides the replay.
    "prompt_tokens": "Int64",  # the cacheable prompt, where input_tokens holds more than that
    "scope": "category",  # rounds share a cache only within one: key, workspace, cache key
    "app": "category",  # rounds with no conversation are chained only within one
    "client": "category",  # a ready-made client such as claude-code or codex
    "client_version": "category",
    "previous_id": "str",  # the request_id this round continues, if not the latest before it
    "compacted": "boolean",  # the history was replaced since the previous round
    "turn_start": "boolean",  # follows a person's message, not a tool result
    "new_blocks": "Int64",  # content blocks added since the previous round
    "miss_reason": "category",  # the provider's own diagnosis
    # Carried into the ledger as they are.
    "cache_status": "category",
    "unknown_reason": "category",
    "adjustments": "category",
}
"""Every column is optional, and an absent one reads as null. Other columns are the user's own."""


@dataclass(frozen=True, repr=False)
class Trace:
    """Rounds in the order they were read."""

    frame: pd.DataFrame
    prompts: Prompts | None = None
    """Segments or block hashes, for the rounds that came with them."""
    bodies: NDArray[np.object_] | None = None
    """Request bodies as JSON bytes, or None. Kept apart so that no output can carry them."""
    skipped: tuple[Skipped, ...] = ()
    assumptions: tuple[Assumption, ...] = ()

    @classmethod
    def from_columns(cls, columns: Mapping[str, Any], **parts: Any) -> Self:
        """Build a trace from arrays or lists, giving each known column its type."""
        typed = {name: _typed(name, values) for name, values in columns.items()}
        return cls(pd.DataFrame(typed, copy=False), **parts)

    @classmethod
    def concat(cls, traces: Sequence[Self]) -> Self:
        if len(traces) == 1:
            return traces[0]
        names = dict.fromkeys(name for trace in traces for name in trace.frame.columns)
        columns = {name: _joined([trace.column(name) for trace in traces]) for name in names}
        prompts = bodies = None
        if any(trace.prompts is not None for trace in traces):
            prompts = Prompts.concat([t.prompts or Prompts.empty(len(t)) for t in traces])
        if any(trace.bodies is not None for trace in traces):
            parts = [np.full(len(t), None) if t.bodies is None else t.bodies for t in traces]
            bodies = np.concatenate(parts)
        return cls(
            pd.DataFrame(columns, copy=False),
            prompts,
            bodies,
            tuple(skip for trace in traces for skip in trace.skipped),
            tuple(dict.fromkeys(note for trace in traces for note in trace.assumptions)),
        )

    def __len__(self) -> int:
        return len(self.frame)

    def __repr__(self) -> str:
        models = len(self.labels("model")[1])
        return f"<Trace rounds={len(self):,} models={models} skipped={len(self.skipped)}>"

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            frame=self.frame.take(rows).reset_index(drop=True),
            prompts=self.prompts and self.prompts.take(rows),
            bodies=None if self.bodies is None else self.bodies[rows],
        )

    def assign(self, **columns: Any) -> Self:
        typed = {name: _typed(name, values) for name, values in columns.items()}
        return replace(self, frame=self.frame.assign(**typed))

    def with_model(self, name: str | None) -> Self:
        """Name the model of the rounds that have none."""
        codes, labels = self.labels("model") if name else (np.zeros(0, np.int64), [])
        if codes.min(initial=0) != UNKNOWN:
            return self
        labels = list(dict.fromkeys([*labels, name]))
        codes[codes == UNKNOWN] = labels.index(name)
        return self.assign(model=categories(codes, labels))

    def column(self, name: str) -> "pd.Series[Any]":
        if name in self.frame:
            return self.frame[name]
        return pd.Series(_typed(name, []).take(np.full(len(self), -1), allow_fill=True), name=name)

    def counts(self, name: str) -> Ints:
        """An integer column, with `UNKNOWN` for null."""
        if name not in self.frame:
            return np.full(len(self), UNKNOWN)
        return self.frame[name].to_numpy(np.int64, na_value=UNKNOWN)

    def flags(self, name: str) -> Bools:
        """A boolean column, with false for null."""
        if name not in self.frame:
            return np.zeros(len(self), np.bool_)
        return self.frame[name].to_numpy(np.bool_, na_value=False)

    def seconds(self, name: str = "timestamp") -> Floats:
        """A time column as seconds since 1970, or a duration column, with NaN for null."""
        if name not in self.frame:
            return np.full(len(self), np.nan)
        if COLUMNS[name] != TIME:
            return self.frame[name].to_numpy(np.float64, na_value=np.nan)
        moments = self.frame[name].to_numpy("datetime64[us]")
        return np.where(np.isnat(moments), np.nan, moments.view(np.int64) / 1e6)

    def holds(self, name: str) -> Bools:
        """Where a column is not null."""
        if name not in self.frame:
            return np.zeros(len(self), np.bool_)
        return self.frame[name].notna().to_numpy()

    def labels(self, name: str) -> tuple[Ints, list[Any]]:
        """A column as codes (`UNKNOWN` for null) and the labels they stand for."""
        if name not in self.frame:
            return np.full(len(self), UNKNOWN), []
        values = pd.Categorical(self.frame[name])
        return values.codes.astype(np.int64), values.categories.tolist()

    def equals(self, name: str, *labels: str) -> Bools:
        """Where a label column holds one of `labels`."""
        if name not in self.frame:
            return np.zeros(len(self), np.bool_)
        return self.frame[name].isin(labels).to_numpy(np.bool_)

    def groups(self, *names: str) -> tuple[Ints, Ints]:
        """Number the distinct combinations of some columns: each round's group, and each group's
        first round."""
        group = np.zeros(len(self), np.int64)
        for name in names:
            if name in self.frame:
                values = pd.Categorical(self.frame[name])
                group = numbered(group * (len(values.categories) + 1) + values.codes + 1)
        first = np.empty(group.max(initial=-1) + 1, np.int64)
        first[group[::-1]] = np.arange(len(self))[::-1]
        return group, first

    def label(self, name: str, row: int) -> str | None:
        value = self.frame[name].iloc[row] if name in self.frame else None
        return None if pd.isna(value) else str(value)

    @property
    def usage(self) -> UsageColumns:
        return UsageColumns(*map(self.counts, UsageColumns._fields))

    def with_usage(self, usage: UsageColumns) -> Self:
        return self.assign(**{name: nullable(counts) for name, counts in usage._asdict().items()})

    @property
    def extra_columns(self) -> list[str]:
        return [name for name in self.frame.columns if name not in COLUMNS]


def numbered(keys: Ints) -> Ints:
    """Keys renumbered from 0, in order of appearance."""
    return np.asarray(pd.factorize(keys)[0], np.int64)


def nullable(counts: Ints) -> pd.arrays.IntegerArray:
    """Counts with `UNKNOWN` as null."""
    return pd.arrays.IntegerArray(counts, counts == UNKNOWN)


def categories(codes: NDArray[np.integer], labels: Any) -> Any:
    """Codes, with `UNKNOWN` for null, as a column of the labels they stand for."""
    return pd.Categorical.from_codes(codes, pd.Index(labels, dtype="str"))


def moments(seconds: Floats) -> Any:
    """Seconds since 1970, with NaN for null, as a time column."""
    missing = np.isnan(seconds)
    micros = np.rint(np.where(missing, 0, seconds) * 1e6).astype("datetime64[us]")
    micros[missing] = np.datetime64("NaT")
    return pd.DatetimeIndex(micros).tz_localize("UTC").array


def _typed(name: str, values: Any) -> Any:
    dtype = COLUMNS.get(name)
    if dtype != "category":
        return pd.Series(values, dtype=dtype, copy=False).array
    labels = pd.Categorical(values)
    # One type of category, so that any two traces can be joined.
    if labels.categories.dtype != "str":
        labels = categories(labels.codes, labels.categories.astype("str"))
    return labels


def _joined(parts: "list[pd.Series[Any]]") -> Any:
    if COLUMNS.get(str(parts[0].name)) == "category":
        return union_categoricals(parts)
    return pd.concat(parts, ignore_index=True).array
