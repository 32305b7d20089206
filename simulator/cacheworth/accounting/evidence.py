"""Counts that a log leaves out but that something else settles."""

from typing import Final

import numpy as np

from cacheworth.accounting.amounts import UNIT
from cacheworth.accounting.bill import Bill
from cacheworth.accounting.charges import put
from cacheworth.accounting.rates import Rates
from cacheworth.accounting.terms import Terms
from cacheworth.model.arrays import Bools
from cacheworth.model.ledger_columns import LOGGED_CURRENCY
from cacheworth.model.notes import Assumption
from cacheworth.model.trace import Trace, nullable

_SMALLEST_WRITE: Final = 512
"""No provider writes a shorter prefix."""
_FLOAT_NOISE: Final = 1e-9


def with_empty_allocations(trace: Trace) -> Trace:
    """An allocation on a row of its own sends no prompt and generates nothing."""
    rows = trace.equals("kind", "allocation")
    if not rows.any():
        return trace
    names = ("input_tokens", "cached_input_tokens", "output_tokens", "reasoning_tokens")
    return _zeroed(trace, {name: rows & (trace.counts(name) < 0) for name in names})


def with_absent_as_zero(trace: Trace, rates: Rates) -> tuple[Trace, list[Assumption]]:
    """Take absent cache counts as 0, on the rounds that report a prompt."""
    sized = trace.counts("input_tokens") >= 0
    writes = rates.each(lambda tariff: tariff.price is not None and tariff.writes_matter)
    unread = sized & (trace.counts("cached_input_tokens") < 0)
    unwritten = sized & writes & (trace.counts("cache_created_tokens") < 0)
    if "storage_seconds" in trace.frame:
        unwritten &= np.isnan(trace.seconds("storage_seconds"))
    if not (rounds := np.count_nonzero(unread | unwritten)):
        return trace, []
    note = Assumption("absent cache counts", f"0 on {count_of(rounds)}", "--absent-as-zero")
    absent = {"cached_input_tokens": unread, "cache_created_tokens": unwritten}
    return _zeroed(trace, absent), [note]


def with_billed_writes(trace: Trace, rates: Rates, terms: Terms) -> tuple[Trace, list[Assumption]]:
    """Where the write count is missing and the log's cost is the price with no write, it is 0."""
    if "reported_cost" not in trace.frame or LOGGED_CURRENCY not in rates.factors:
        return trace, []
    open_rows = (trace.counts("cache_created_tokens") < 0) & rates.listed("cache_write")
    open_rows &= trace.holds("reported_cost") & ~trace.flags("free")
    open_rows &= np.isnan(trace.seconds("storage_seconds"))
    if not open_rows.any():
        return trace, []
    unwritten = Bill(_zeroed(trace, {"cache_created_tokens": open_rows}), rates, terms)
    gap = unwritten.total_cost - unwritten.reported_cost
    # A cost rounded so coarsely that it could hide a write is held to a finer match.
    premium = rates.per_token("cache_write") - rates.per_token("input")
    rounding = _last_place(trace) * float(rates.factors[LOGGED_CURRENCY])
    tolerance = np.minimum(rounding, np.abs(premium) * _SMALLEST_WRITE / 2)
    settled = open_rows & gap.known & (np.abs(gap.units) < tolerance * UNIT)
    if not settled.any():
        return trace, []
    note = Assumption(
        "unreported cache writes",
        f"0 on {count_of(np.count_nonzero(settled))}",
        "the log's own cost equals the price with no write",
    )
    names = ("cache_created_tokens", "cache_created_long_tokens")
    return _zeroed(trace, {name: settled & (trace.counts(name) < 0) for name in names}), [note]


def count_of(rounds: int | np.integer) -> str:
    return f"{rounds:,} round{'' if rounds == 1 else 's'}"


def _last_place(trace: Trace) -> np.ndarray:
    """The value of the last digit of each reported cost."""
    costs = trace.frame["reported_cost"].astype("Float64").to_numpy(np.float64, na_value=0)
    place = np.full(len(trace), _FLOAT_NOISE)
    for digits in range(8, -1, -1):
        place[np.round(costs, digits) == costs] = 10.0**-digits
    return place


def _zeroed(trace: Trace, rows: dict[str, Bools]) -> Trace:
    return trace.assign(**{name: nullable(put(trace.counts(name), rows[name], 0)) for name in rows})
