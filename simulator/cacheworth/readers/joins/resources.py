"""Each cache resource is booked once: on its first use, or on a row of its own if unused."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cacheworth.model.arrays import UNKNOWN, Bools, Ints
from cacheworth.model.trace import Trace, nullable
from cacheworth.readers.assemble import working

_SAME_TTL_SECONDS = 5


@dataclass
class _Resource:
    row: int
    """The record of its creation, or else the first that shows it."""
    seconds: float
    created_here: bool


def book_resources(trace: Trace) -> Trace:
    records = trace.equals("kind", "allocation")
    if not records.any():
        return trace
    codes, names = trace.labels("cache_resource")
    resources = _resources(trace, records, codes)
    _name_by_size(trace, resources, codes, records)
    tokens, seconds = trace.counts("cache_created_tokens").copy(), trace.seconds("storage_seconds")
    seconds = seconds.copy()
    uses = np.flatnonzero(~records & np.isin(codes, list(resources)))
    uses = uses[np.argsort(_times(trace)[uses], kind="stable")]
    first_use = dict(zip(codes[uses[::-1]].tolist(), uses[::-1].tolist(), strict=True))
    tokens[uses] = 0
    keep = ~records
    for code, resource in resources.items():
        if code in first_use or resource.created_here:
            row = first_use.get(code, resource.row)
            tokens[row], seconds[row], keep[row] = tokens[resource.row], resource.seconds, True
    booked = trace.assign(
        cache_resource=pd.Categorical.from_codes(codes, pd.Index(names)),
        cache_created_tokens=nullable(tokens),
        storage_seconds=pd.arrays.FloatingArray(seconds, np.isnan(seconds)),
    )
    return booked.take(np.flatnonzero(keep))


def _resources(trace: Trace, records: Bools, codes: Ints) -> dict[int, _Resource]:
    """Each resource with the lifetime that its latest record gives it."""
    seconds, only_seen = trace.seconds("storage_seconds"), trace.flags(working("second_hand"))
    resources: dict[int, _Resource] = {}
    rows = np.flatnonzero(records)
    for row in rows[np.argsort(_times(trace)[rows], kind="stable")].tolist():
        resource = resources.setdefault(int(codes[row]), _Resource(row, seconds[row], False))
        resource.created_here |= not only_seen[row]
        if (
            not np.isnan(seconds[row])
            and not abs(seconds[row] - resource.seconds) < _SAME_TTL_SECONDS
        ):
            resource.seconds = seconds[row]
    return resources


def _name_by_size(
    trace: Trace, resources: dict[int, _Resource], codes: Ints, records: Bools
) -> None:
    """A response does not name its resource, but reads exactly the tokens that it holds."""
    unnamed = ~records & (codes == UNKNOWN) & trace.equals("api", "gemini")
    if trace.bodies is not None:
        unnamed &= pd.isna(trace.bodies)
    if trace.prompts is not None:
        unnamed &= trace.prompts.lengths == 0
    rows = np.flatnonzero(unnamed)
    cached, sizes = trace.counts("cached_input_tokens"), trace.counts("cache_created_tokens")
    models, names = trace.labels("model")
    started = trace.seconds()
    readers_of = pd.Series(rows).groupby(cached[rows]).indices
    for code, resource in resources.items():
        size, model = sizes[resource.row], models[resource.row]
        candidates = rows[readers_of.get(size, [])] if size > 0 else rows[:0]
        age = started[candidates] - started[resource.row]
        alike = [m for m in set(models[candidates]) if _same_model(names, m, model)]
        fits = np.isin(models[candidates], alike) & ~(age < -1) & ~(age > resource.seconds)
        # Of equal resources, the latest before the response is the one in use.
        fits &= (codes[candidates] == UNKNOWN) | (age >= 0) | (candidates > resource.row)
        codes[candidates[fits]] = code


def _same_model(names: list[str], one: int, other: int) -> bool:
    """One of them may carry a version suffix, such as -001."""
    if UNKNOWN in (one, other):
        return True
    return names[one].rstrip("0123456789").removesuffix("-") == names[other].rstrip(
        "0123456789"
    ).removesuffix("-")


def _times(trace: Trace) -> np.ndarray:
    """Start times, with an undated round placed right after the one before it."""
    return pd.Series(trace.seconds()).ffill().fillna(0).to_numpy()
