"""What tokens cost: overlapping counts become disjoint ones, and each is billed once."""

from collections.abc import Iterator
from functools import cached_property
from typing import Final

import numpy as np

from cacheworth.accounting.amounts import Amounts
from cacheworth.accounting.rates import Rates, Tariff
from cacheworth.model.arrays import UNKNOWN, Bools, Ints
from cacheworth.model.trace import Trace

NO_CACHED_COUNT: Final = "cached_input_tokens is not reported"
NO_WRITE_COUNT: Final = "cache_created_tokens is not reported"
_LONGEST_SHORT_TTL: Final = 1800
"""Parts short TTLs from long ones for a model whose cache rules do not."""


class Charges:
    """The token costs of rounds, or of the passes that rounds consist of."""

    def __init__(self, trace: Trace, rates: Rates) -> None:
        self.trace, self.rates = trace, rates
        self.prompt = trace.counts("input_tokens")
        self.output = trace.counts("output_tokens")
        cached, created = trace.counts("cached_input_tokens"), written_tokens(trace)
        self.overfull = overfull(self.prompt, cached, created)

        self.read, self.written = cached, created
        plain = np.zeros(len(trace), np.bool_)
        if (unread := cached < 0).any():
            plain = unread & rates.listed("input") & ~rates.listed("cached_input")
            self.read = put(cached, plain | (unread & (self.prompt == 0)), 0)
        unbilled = rates.each(lambda tariff: tariff.writes_are_input)
        if (unwritten := created < 0).any():
            no_room = (self.prompt == self.read) & (self.prompt >= 0)
            no_cache_rate = plain & ~rates.listed("cache_write")
            matter = rates.each(lambda tariff: tariff.writes_matter)
            unbilled = unbilled | (unwritten & (~matter | no_room | no_cache_rate))
        self.written = put(created, unbilled, 0)

    def input_cost(self) -> Amounts:
        ordinary = self.prompt - self.read - self.written
        uncounted = (self.prompt < 0) | (self.read < 0) | (self.written < 0)
        return self.rates.charge(input=put(ordinary, uncounted | self.overfull, UNKNOWN))

    def read_cost(self) -> Amounts:
        return self.rates.charge(cached_input=self.read).only(~self.overfull | (self.read == 0))

    def write_cost(self) -> Amounts:
        long = self._long_written
        cost = self.rates.charge(cache_write=self.written - long, cache_write_long=long)
        return cost.only(~(self.overfull & (self.written != 0)) & ~self._too_much_long)

    def output_cost(self) -> Amounts:
        return self.rates.charge(output=self.output).only(~self._too_much_reasoning)

    def uncached_prompt_cost(self) -> Amounts:
        return self.rates.charge(input=self.prompt).only(~self.overfull)

    def highest_prompt_cost(self) -> Amounts:
        """What the prompt costs if everything unreported went the dearest way."""
        read, written = np.maximum(self.read, 0), np.maximum(self.written, 0)
        rest = put(self.prompt - read - written, (self.prompt < 0) | self.overfull, UNKNOWN)
        write_open = self.written < 0
        read_open = (self.read < 0) & ~write_open
        undivided, long = written * self.assumed_ttl, self._long_written
        rest_cost = self.rates.charge(
            input=put(rest, read_open | write_open, 0),
            dearest_unwritten=rest * read_open,
            dearest_input=rest * write_open,
        )
        write_cost = self.rates.charge(
            cache_write=written - undivided - long, cache_write_long=long, dearest_write=undivided
        )
        return (rest_cost + self.rates.charge(cached_input=read) + write_cost).only(
            ~self._too_much_long
        )

    @cached_property
    def assumed_ttl(self) -> Bools:
        """Writes whose TTL neither the usage nor the request shows."""
        undivided = (self.written > 0) & (self.trace.counts("cache_created_long_tokens") < 0)
        return undivided & np.isnan(self.trace.seconds("request_ttl"))

    @cached_property
    def _long_written(self) -> Ints:
        long = self.trace.counts("cache_created_long_tokens")
        if "request_ttl" in self.trace.frame and (undivided := long < 0).any():
            asked_long = self.trace.seconds("request_ttl") > self.rates.each(_short_ttl, float)
            long = np.where(undivided & asked_long, self.written, long)
        return np.maximum(np.minimum(long, self.written), 0)

    @cached_property
    def _too_much_long(self) -> Bools:
        created = self.trace.counts("cache_created_tokens")
        return (self.trace.counts("cache_created_long_tokens") > created) & (created >= 0)

    @cached_property
    def _too_much_reasoning(self) -> Bools:
        return (self.trace.counts("reasoning_tokens") > self.output) & (self.output >= 0)

    def faults(self) -> Iterator[tuple[str, Bools]]:
        """Each reason for an unknown cost, with the rounds it holds for."""
        rates = self.rates
        for gap in sorted({tariff.gap for tariff in rates.tariffs if tariff.gap}):
            yield gap, np.array([tariff.gap == gap for tariff in rates.tariffs])[rates.index]
        priced, sized = rates.each(lambda tariff: tariff.price is not None), self.prompt >= 0
        yield "input_tokens is not reported", ~sized
        yield NO_CACHED_COUNT, priced & sized & (self.read < 0)
        yield NO_WRITE_COUNT, priced & sized & (self.written < 0)
        yield "output_tokens is not reported", self.output < 0
        yield "more tokens are cached or written than the prompt holds", self.overfull
        yield "more tokens have the long TTL than were written", self._too_much_long
        yield "more tokens are reasoning than the output holds", self._too_much_reasoning
        billed = {
            "input": self.prompt,
            "cached_input": self.read,
            "cache_write": self.written - self._long_written,
            "cache_write_long": self._long_written,
            "output": self.output,
        }
        for name, tokens in billed.items():
            yield f"the price has no {name} rate", priced & (tokens > 0) & ~rates.listed(name)


def allocates(trace: Trace) -> Bools:
    """The rounds on which a cache resource is booked."""
    return trace.holds("storage_seconds") | trace.equals("kind", "allocation")


def written_tokens(trace: Trace) -> Ints:
    """The part of the prompt that was written. A resource's allocated tokens are not in it."""
    return put(trace.counts("cache_created_tokens"), allocates(trace), 0)


def overfull(prompt: Ints, cached: Ints, written: Ints) -> Bools:
    """Where the cache counts cannot lie inside the prompt."""
    return (prompt >= 0) & (np.maximum(cached, 0) > prompt - np.maximum(written, 0))


def uncached_tokens(trace: Trace) -> Ints:
    prompt, cached = trace.counts("input_tokens"), trace.counts("cached_input_tokens")
    unusable = (prompt < 0) | (cached < 0) | overfull(prompt, cached, written_tokens(trace))
    return put(prompt - cached, unusable, UNKNOWN)


def put(counts: Ints, rows: Bools, value: int) -> Ints:
    """`counts` with `value` in `rows`, copied only if there are any."""
    return np.where(rows, value, counts) if rows.any() else counts


def _short_ttl(tariff: Tariff) -> float:
    return tariff.cache.marks.short_ttl if tariff.cache.marks else _LONGEST_SHORT_TTL
