"""Which of the price table's entries applies to each round, in a form fit for columns."""

import math
from collections.abc import Callable, Iterator
from copy import copy
from datetime import date
from fractions import Fraction
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cacheworth.accounting.amounts import UNIT, Amounts, Integers, rounded_products
from cacheworth.accounting.terms import Terms
from cacheworth.catalog import NO_PRICE, TIED, Model, Price
from cacheworth.catalog.rules import CacheRules
from cacheworth.model.arrays import UNKNOWN, Bools, Floats, Ints
from cacheworth.model.ledger_columns import SUMMED_CALLS
from cacheworth.model.trace import Trace

_DAY: Final = 86400
_SHORT_CONTEXT: Final = 100_000
"""No listed price changes with the prompt's size below this."""
_LOWEST_ENTRY: Final = min(NO_PRICE, TIED)
_GAPS: Final = {
    NO_PRICE: "no price for this model at this date, tier, region or prompt size",
    TIED: "two prices for this model apply equally",
}
UNKNOWN_MODEL: Final = "the model is not in the price table"

_LISTED_PER: Final = {
    "input": 10**6,
    "cached_input": 10**6,
    "cache_write": 10**6,
    "cache_write_long": 10**6,
    "output": 10**6,
    "cache_storage_per_hour": 10**6,
    "web_search": 1000,
}
_CEILINGS: Final = {
    "dearest_unwritten": ("input", "cached_input"),
    "dearest_write": ("cache_write", "cache_write_long"),
    "dearest_input": ("cache_write", "cache_write_long", "input", "cached_input"),
}
"""The rates of upper bounds: the highest of several, known if the first of them is."""


class Tariff(NamedTuple):
    """A model with the price that applies, or with the reason why none does."""

    model: Model | None
    price: Price | None
    gap: str | None = None

    @property
    def cache(self) -> CacheRules:
        return self.model.cache if self.model else CacheRules()

    @property
    def is_free(self) -> bool:
        """Tokens cost nothing, however many there were."""
        if self.price is None or self.price.cache_write or self.price.cache_write_long:
            return False
        return self.price.input == self.price.cached_input == self.price.output == 0

    @property
    def writes_are_input(self) -> bool:
        """The provider is known to cache unasked and to bill what it stores as ordinary input."""
        unlisted = self.price is not None and self.price.cache_write is None
        return unlisted and self.cache.interval is not None and self.cache.marks is None

    @property
    def writes_matter(self) -> bool:
        """The bill may depend on how many tokens were written."""
        if self.price is None:
            return True
        listed = {self.price.cache_write, self.price.cache_write_long} - {None}
        return listed != {self.price.input} if listed else self.cache.marks is not None


class ModelGroups(NamedTuple):
    """Round `r` ran on `models[group[r]]`, which is None if the table lacks it."""

    group: Ints
    models: tuple[Model | None, ...]


class Rates:
    """Every round's tariff, with its rates as integers over one denominator."""

    def __init__(self, trace: Trace, terms: Terms) -> None:
        group, firsts = trace.groups("model", "provider", "service_tier", "speed", "region")
        models = tuple(
            terms.catalog.resolve(trace.label("model", row), trace.label("provider", row))
            for row in firsts
        )
        self.models = ModelGroups(group, models)
        self.providers = [
            (model and model.provider) or trace.label("provider", row)
            for model, row in zip(models, firsts, strict=True)
        ]
        """Who bills each group of `models`."""
        self.tariffs: list[Tariff] = []
        self.index = np.empty(len(trace), np.intp)
        sizes, seconds = _prompt_sizes(trace), _price_moments(trace, terms)
        for model, rows in zip(models, _members(group, len(models)), strict=True):
            self._look_up(trace, model, rows, sizes[rows], seconds[rows])

        self.currency, self.factors = terms.exchange({m.currency for m in models if m})
        exact = [_exact_rates(tariff, self.factors) for tariff in self.tariffs]
        self.denominator = math.lcm(*(r.denominator for rates in exact for r in rates.values()))
        self._listed: dict[str, Bools] = {}
        self._numerators: dict[str, Integers] = {}
        for name in (*_LISTED_PER, *_CEILINGS):
            self._listed[name] = np.array([name in rates for rates in exact], np.bool_)
            whole = [int(rates.get(name, 0) * self.denominator) for rates in exact]
            wide = max(whole, default=0) >= 2**63
            self._numerators[name] = np.array(whole, object if wide else np.int64)

    def _look_up(
        self, trace: Trace, model: Model | None, rows: Ints, sizes: Ints, seconds: Floats
    ) -> None:
        if model is None:
            self.index[rows] = len(self.tariffs)
            gap = UNKNOWN_MODEL if trace.label("model", rows[0]) else "the log names no model"
            self.tariffs.append(Tariff(None, None, gap))
            return
        served = {name: trace.label(name, rows[0]) for name in ("service_tier", "speed", "region")}
        chosen = model.select(sizes, seconds, **served)
        used = np.bincount(chosen - _LOWEST_ENTRY) > 0
        self.index[rows] = (len(self.tariffs) + np.cumsum(used) - 1)[chosen - _LOWEST_ENTRY]
        for entry in (np.flatnonzero(used) + _LOWEST_ENTRY).tolist():
            price = None if entry in _GAPS else model.prices[entry]
            self.tariffs.append(Tariff(model, price, _GAPS.get(entry)))

    def of_rows(self, rows: slice) -> "Rates":
        part = copy(self)
        part.index = self.index[rows]
        part.models = self.models._replace(group=self.models.group[rows])
        return part

    def each(self, value: Callable[[Tariff], Any], dtype: type = np.bool_) -> NDArray[Any]:
        """A property of tariffs, for every round."""
        return self._spread(np.array([value(tariff) for tariff in self.tariffs], dtype))

    def listed(self, name: str) -> Bools:
        return self._spread(self._listed[name])

    def per_token(self, name: str) -> Floats:
        rates = [int(whole) / (self.denominator * UNIT) for whole in self._numerators[name]]
        return np.where(self._listed[name], rates, np.nan)[self.index]

    def charge(self, **counts: Integers) -> Amounts:
        """Counts times the rates they are named for, added up. A negative count is unknown."""
        known = np.ones(len(self.index), np.bool_)
        terms = []
        for name, count in counts.items():
            if count.any():
                known &= (count == 0) | ((count > 0) & self.listed(name))
                terms.append((count, self._numerators[name].take(self.index)))
        if not terms:
            return Amounts.zeros(len(known))
        return Amounts.masked(rounded_products(terms, self.denominator), known)

    def storage(self, rows: Ints, tokens: Ints, seconds: Floats) -> Amounts:
        """The cost of holding `tokens` for `seconds`, at the rates of `rows`."""
        tariff, name = self.index[rows], "cache_storage_per_hour"
        timed = (seconds >= 0) & (seconds < 2**40)
        micros = np.rint(np.where(timed, seconds, 0) * 1e6).astype(np.int64)
        held = rounded_products([(tokens, micros)], 1)
        units = rounded_products(
            [(held, self._numerators[name][tariff])], self.denominator * 3600 * 10**6
        )
        priced = (tokens > 0) & timed & self._listed[name][tariff]
        return Amounts.masked(units, priced | (tokens == 0))

    def _spread(self, values: NDArray[Any]) -> NDArray[Any]:
        if len(values) and (values == values[0]).all():
            return np.full(len(self.index), values[0])
        return values.take(self.index)


def _members(group: Ints, count: int) -> Iterator[Ints]:
    # numpy sorts 16-bit keys by radix, several times faster than wider ones.
    order = np.argsort(group.astype(np.min_scalar_type(count)), kind="stable")
    return iter(np.split(order, np.cumsum(np.bincount(group, minlength=count)))[:-1])


def _prompt_sizes(trace: Trace) -> Ints:
    """The size that the long-context test looks at."""
    sizes = trace.counts("input_tokens")
    if "passes" in trace.frame:
        last_prompt = trace.counts("prompt_tokens")
        several = trace.holds("passes")
        sizes = np.where(several & (last_prompt >= 0), last_prompt, sizes)
    if (allocation := trace.equals("kind", "allocation")).any():
        sizes = np.where(allocation, trace.counts("cache_created_tokens"), sizes)
    if SUMMED_CALLS in trace.frame:
        summed = (trace.counts(SUMMED_CALLS) > 1) & (sizes > _SHORT_CONTEXT)
        sizes = np.where(summed, UNKNOWN, sizes)
    return sizes


def _price_moments(trace: Trace, terms: Terms) -> Floats:
    seconds = trace.seconds()
    if terms.prices_at is None:
        return np.where(np.isnan(seconds), _midnight(terms.catalog.as_of), seconds)
    # Some rates depend on the time of day, which a change of date leaves alone.
    return _midnight(terms.prices_at) + np.nan_to_num(seconds) % _DAY


def _midnight(day: date) -> float:
    return (day.toordinal() - date(1970, 1, 1).toordinal()) * float(_DAY)


def _exact_rates(tariff: Tariff, factors: dict[str, Fraction]) -> dict[str, Fraction]:
    """The tariff's listed rates, in units of the ledger's currency for one token or request."""
    if tariff.model is None or tariff.price is None:
        return {}
    rates = {
        name: Fraction(rate) * factors[tariff.model.currency] * UNIT / per
        for name, per in _LISTED_PER.items()
        if (rate := getattr(tariff.price, name)) is not None
    }
    for ceiling, names in _CEILINGS.items():
        if names[0] in rates:
            rates[ceiling] = max(rates[name] for name in names if name in rates)
    return rates
