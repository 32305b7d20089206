"""Pricing a trace, and any simulation of it, with rates that are looked up once."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from cacheworth.accounting.amounts import Costs
from cacheworth.accounting.bill import Bill, labelled
from cacheworth.accounting.evidence import (
    count_of,
    with_absent_as_zero,
    with_billed_writes,
    with_empty_allocations,
)
from cacheworth.accounting.ledger import Ledger
from cacheworth.accounting.rates import Rates
from cacheworth.accounting.status import cache_status
from cacheworth.accounting.terms import Terms
from cacheworth.model.arrays import Floats
from cacheworth.model.duration import format_duration
from cacheworth.model.notes import Assumption
from cacheworth.model.trace import Trace


class Pricer:
    """Prices `trace`, or another with the same rounds, models, dates and prompt sizes."""

    def __init__(self, trace: Trace, terms: Terms) -> None:
        self.terms = terms
        self._given = trace
        self._rates = Rates(trace, terms)
        self.models = self._rates.models
        self.currency = self._rates.currency
        trace, absent = self._completed(trace)
        trace, billed = with_billed_writes(trace, self._rates, terms)
        self.trace = trace
        """The trace, with the counts that its billed costs or the terms settle."""
        self._settled_by = absent + billed

    def rates(self, name: str) -> Floats:
        """Each round's rate for one token, in the ledger's currency; NaN where unknown."""
        return self._rates.per_token(name)

    def costs(self, trace: Trace | None = None) -> Costs:
        return Costs(partial(getattr, self._bill(trace)[0]))

    def ledger(self, trace: Trace | None = None, assumptions: Iterable[Assumption] = ()) -> Ledger:
        bill, settled_by = self._bill(trace)
        notes = (*bill.trace.assumptions, *assumptions, *settled_by, *self._assumptions(bill))
        return _ledger(bill, tuple(dict.fromkeys(notes)))

    def _bill(self, trace: Trace | None) -> tuple[Bill, list[Assumption]]:
        if trace is None or trace is self._given or trace is self.trace:
            return Bill(self.trace, self._rates, self.terms), self._settled_by
        if len(trace) != len(self.trace):
            raise ValueError(f"rates are for {len(self.trace)} rounds, not {len(trace)}")
        trace, absent = self._completed(trace)
        return Bill(trace, self._rates, self.terms), absent

    def _completed(self, trace: Trace) -> tuple[Trace, list[Assumption]]:
        trace = with_empty_allocations(trace)
        return with_absent_as_zero(trace, self._rates) if self.terms.absent_as_zero else (trace, [])

    def _assumptions(self, bill: Bill) -> Iterator[Assumption]:
        terms, trace = self.terms, bill.trace
        if terms.prices_at is not None:
            is_latest = terms.prices_at == terms.catalog.as_of
            source = "the price table's as_of date" if is_latest else "given"
            value = f"{terms.prices_at} for every round"
            yield Assumption("price date", value, source, "--prices-at")
        elif undated := int(trace.column("timestamp").isna().sum()):
            value = f"{terms.catalog.as_of} for {count_of(undated)} with no date"
            yield Assumption("price date", value, "the price table's as_of date", "--prices-at")
        for source in self._rates.factors.keys() - {self.currency}:
            value = f"1 {source} = {terms.exchange_rate} {self.currency}"
            yield Assumption("exchange rate", value, "--exchange-rate")
        if (assumed := bill.assumed_ttl).any():
            yield self._default_ttl(np.flatnonzero(assumed))
        if "client" in trace.frame and trace.frame["client"].notna().any():
            value = "API list prices, not a subscription's bill"
            yield Assumption("prices", value, "a coding agent's log does not show the plan")

    def _default_ttl(self, rounds: np.ndarray) -> Assumption:
        used = np.flatnonzero(np.bincount(self._rates.index[rounds]))
        rules = [self._rates.tariffs[tariff].cache.marks for tariff in used]
        ttls = {format_duration(marks.short_ttl) if marks else "the short one" for marks in rules}
        return Assumption(
            "write TTL",
            f"{' or '.join(sorted(ttls))} for {count_of(len(rounds))} whose writes show none",
            "the provider's default; total_cost_max takes the long TTL",
        )


def _ledger(bill: Bill, assumptions: tuple[Assumption, ...] = ()) -> Ledger:
    costs, finding = Costs(partial(getattr, bill)), partial(_finding, bill)
    of_rows = partial(_ledger_of_rows, bill)
    return Ledger(bill.trace, costs, bill.rates.currency, finding, assumptions, of_rows)


def _ledger_of_rows(bill: Bill, rows: slice) -> Ledger:
    trace = Trace(bill.trace.frame.iloc[rows].reset_index(drop=True))
    return _ledger(Bill(trace, bill.rates.of_rows(rows), bill.terms))


def _finding(bill: Bill, name: str) -> Any:
    if name == "cache_status":
        return cache_status(bill.charges)
    if name == "unknown_reason":
        return bill.unknown_reason()
    return labelled(bill.rates.models.group, bill.rates.providers)
