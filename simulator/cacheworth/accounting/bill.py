"""The ledger's money columns: token charges, passes, cache resources and server tools."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from cacheworth.accounting.amounts import Amounts
from cacheworth.accounting.charges import Charges, allocates
from cacheworth.accounting.rates import Rates, Tariff
from cacheworth.accounting.terms import Terms
from cacheworth.model.arrays import UNKNOWN, Bools, Ints
from cacheworth.model.ledger_columns import LOGGED_CURRENCY, STATED_STORAGE
from cacheworth.model.trace import Trace, categories
from cacheworth.model.usage import Usage


class _Passes(NamedTuple):
    charges: Charges
    rounds: Ints
    """The rounds that consist of passes."""
    owner: Ints
    """For each pass, its place in `rounds`."""


class Bill:
    """One attribute for each money column, named as in the ledger and worked out on first use."""

    def __init__(self, trace: Trace, rates: Rates, terms: Terms) -> None:
        self.trace, self.rates, self.terms = trace, rates, terms

    @cached_property
    def estimated_input_cost(self) -> Amounts:
        return self._for_tokens(Charges.input_cost)

    @cached_property
    def estimated_cached_input_cost(self) -> Amounts:
        return self._for_tokens(Charges.read_cost)

    @cached_property
    def estimated_cache_write_cost(self) -> Amounts:
        return self._for_tokens(Charges.write_cost)

    @cached_property
    def estimated_output_cost(self) -> Amounts:
        return self._for_tokens(Charges.output_cost)

    @cached_property
    def estimated_cost(self) -> Amounts:
        cache = self.estimated_cached_input_cost + self.estimated_cache_write_cost
        return self.estimated_input_cost + cache + self.estimated_output_cost

    @cached_property
    def estimated_cache_storage_cost(self) -> Amounts:
        nothing = Amounts.zeros(len(self.trace))
        if not len(rows := np.flatnonzero(self._allocates)):
            return nothing
        seconds = self.trace.seconds("storage_seconds")[rows]
        cost = nothing.replaced(rows, self.rates.storage(rows, self._allocated[rows], seconds))
        untimed = rows[~(seconds >= 0) & (self._allocated[rows] > 0)]
        return cost.replaced(untimed, self._from_log(STATED_STORAGE)[untimed])

    @cached_property
    def estimated_cache_creation_cost(self) -> Amounts:
        return self._highest_creation_cost.only(~self._creation_unsettled)

    @cached_property
    def estimated_tool_cost(self) -> Amounts:
        cost = Amounts.zeros(len(self.trace))
        if "web_search_requests" in self.trace.frame:
            searches = np.maximum(self.trace.counts("web_search_requests"), 0)
            cost = self.rates.charge(web_search=searches)
        return cost.only(~self.trace.flags("unpriced_tools")).waived(self.trace.flags("free"))

    @cached_property
    def total_cost(self) -> Amounts:
        return self.estimated_cost + self.estimated_cache_creation_cost + self._storage_and_tools

    @cached_property
    def total_cost_max(self) -> Amounts:
        if self.total_cost.known.all() and not self.assumed_ttl.any():
            return self.total_cost
        tokens = self._for_tokens(Charges.highest_prompt_cost) + self.estimated_output_cost
        return tokens + self._highest_creation_cost + self._storage_and_tools

    @cached_property
    def reported_cost(self) -> Amounts:
        return self._from_log("reported_cost")

    @cached_property
    def cost_without_caching(self) -> Amounts:
        prompt = self._for_tokens(Charges.uncached_prompt_cost)
        # With no cache to fill or keep alive, these calls would not be made at all.
        upkeep = self.trace.equals("kind", "warm-up", "ping")
        return (prompt + self.estimated_output_cost + self.estimated_tool_cost).waived(upkeep)

    @cached_property
    def net_savings(self) -> Amounts:
        return self.cost_without_caching - self.total_cost

    @cached_property
    def charges(self) -> Charges:
        return Charges(self.trace, self.rates)

    @cached_property
    def assumed_ttl(self) -> Bools:
        in_passes = self._passes.charges.assumed_ttl if self._passes else None
        return self._by_round(self.charges.assumed_ttl, in_passes)

    def unknown_reason(self) -> Any:
        """Why each round has an unknown cost; null for the rounds that have none."""
        codes = np.full(len(self.trace), UNKNOWN, np.int32)
        rows = np.flatnonzero(~(self.total_cost.known & self.cost_without_caching.known))
        reasons = []
        if len(rows):
            faults = {reason: held[rows] for reason, held in self._faults() if held[rows].any()}
            bits = sum((held * (1 << bit) for bit, held in enumerate(faults.values())), 0 * rows)
            logged, logged_reasons = self.trace.labels("unknown_reason")
            # A round's own reason, as a negative number, stands in place of any other.
            keys = np.where(logged[rows] < 0, bits, -1 - logged[rows])
            codes[rows], distinct = pd.factorize(keys)
            reasons = [
                logged_reasons[-1 - key]
                if key < 0
                else "; ".join(reason for bit, reason in enumerate(faults) if key >> bit & 1)
                for key in distinct.tolist()
            ]
        return labelled(codes, reasons)

    def _faults(self) -> Iterator[tuple[str, Bools]]:
        whole = dict(self.charges.faults())
        parts = dict(self._passes.charges.faults()) if self._passes else {}
        for reason in whole | parts:
            held = whole.get(reason, np.zeros(len(self.trace), np.bool_))
            yield reason, self._by_round(held, parts.get(reason)) & ~self._free
        unstored, sized = ~self.estimated_cache_storage_cost.known, self._allocated >= 0
        rated = self.rates.listed("cache_storage_per_hour")
        yield "the cache resource's size is not reported", unstored & ~sized
        yield "the cache resource's lifetime is not reported", unstored & sized & rated
        yield "the price has no cache_storage_per_hour rate", unstored & sized & ~rated
        yield "whether creating a cache resource is billed is unknown", self._creation_unsettled
        uncreated = ~self._highest_creation_cost.known & sized
        yield "the price has no input rate for creating the cache resource", uncreated
        untolled, other = ~self.estimated_tool_cost.known, self.trace.flags("unpriced_tools")
        yield "the price has no web_search rate", untolled & ~other
        yield "a server tool's fee is not in the price table", untolled & other

    def _from_log(self, name: str) -> Amounts:
        factor = self.rates.factors.get(LOGGED_CURRENCY)
        if factor is None or name not in self.trace.frame:
            return Amounts.zeros(len(self.trace), known=False)
        return Amounts.parse(pa.array(self.trace.frame[name])).scaled(factor)

    def _for_tokens(self, cost: Callable[[Charges], Amounts]) -> Amounts:
        amounts = cost(self.charges)
        if passes := self._passes:
            sums = cost(passes.charges).by_group(passes.owner, len(passes.rounds))
            amounts = amounts.replaced(passes.rounds, sums)
        if "unknown_reason" in self.trace.frame:
            amounts = amounts.only(self.trace.frame["unknown_reason"].isna().to_numpy())
        return amounts.waived(self._free)

    def _by_round(self, of_rounds: Bools, of_passes: Bools | None) -> Bools:
        """`of_rounds`, but for a round with passes, whether any of them is in `of_passes`."""
        if not self._passes:
            return of_rounds
        held = of_rounds.copy()
        held[self._passes.rounds] = False
        if of_passes is not None:
            held[self._passes.rounds[self._passes.owner[of_passes]]] = True
        return held

    @cached_property
    def _passes(self) -> _Passes | None:
        if "passes" not in self.trace.frame:
            return None
        column = self.trace.frame["passes"]
        present = np.flatnonzero(column.notna().to_numpy())
        rounds = present[[len(passes) > 0 for passes in column.iloc[present]]]
        if not len(rounds):
            return None
        owned = [(n, each) for n, passes in enumerate(column.iloc[rounds]) for each in passes]
        owner = np.array([n for n, _ in owned])
        shared = ("timestamp", "provider", "service_tier", "speed", "region", "request_ttl")
        inherited = Trace(self.trace.frame.filter([*shared, "model"])).take(rounds[owner])
        models = zip(owned, inherited.column("model"), strict=True)
        trace = inherited.assign(
            model=[each.model or model for (_, each), model in models],
            **{name: [each.usage[i] for _, each in owned] for i, name in enumerate(Usage._fields)},
        )
        rates = Rates(trace, replace(self.terms, currency=self.rates.currency))
        return _Passes(Charges(trace, rates), rounds, owner)

    @cached_property
    def _free(self) -> Bools:
        free: Bools = self.rates.each(lambda tariff: tariff.is_free)
        return free | self.trace.flags("free")

    @cached_property
    def _storage_and_tools(self) -> Amounts:
        return self.estimated_cache_storage_cost + self.estimated_tool_cost

    @cached_property
    def _allocates(self) -> Bools:
        return allocates(self.trace)

    @cached_property
    def _allocated(self) -> Ints:
        if not self._allocates.any():
            return np.zeros(len(self.trace), np.int64)
        return self.trace.counts("cache_created_tokens") * self._allocates

    @cached_property
    def _highest_creation_cost(self) -> Amounts:
        unbilled = self.rates.each(lambda tariff: self._creation_billed(tariff) is False)
        return self.rates.charge(input=self._allocated).waived(unbilled & self._allocates)

    @cached_property
    def _creation_unsettled(self) -> Bools:
        unsettled: Bools = self.rates.each(lambda tariff: self._creation_billed(tariff) is None)
        return unsettled & self._allocated.astype(np.bool_)

    def _creation_billed(self, tariff: Tariff) -> bool | None:
        listed = tariff.cache.resource.creation_billed if tariff.cache.resource else None
        return self.terms.creation_billed if listed is None else listed


def labelled(codes: np.ndarray, labels: Sequence[str | None]) -> Any:
    """The column whose codes stand for `labels`, which may repeat or be None."""
    distinct = pd.Categorical(pd.array([*labels, None], dtype="str"))
    return categories(distinct.codes[codes], distinct.categories)
