"""How often a best-effort cache hits: from the table, the trace's own counters or the docs."""

import math
from typing import Final

import numpy as np

from cacheworth.analysis.replay.routes import Route
from cacheworth.catalog.observed import Client, HitRates, Observed
from cacheworth.engine.values import NO_NODE, Outcome
from cacheworth.model.arrays import Floats, Ints
from cacheworth.model.duration import format_duration
from cacheworth.model.notes import Assumption

PRIOR_ROUNDS: Final = 5
"""The table's rate counts as this many rounds beside a trace's own."""


def listed(route: Route, known: Observed, client: Client | None = None) -> HitRates:
    name = (route.cache.interval and route.cache.interval.hit_rates) or "generic"
    own = client.hit_rates if client else {}
    return own.get(name) or known.hit_rates.get(name) or known.hit_rates["generic"]


def documented(ttl: float) -> HitRates:
    source = "the documented best case"
    return HitRates(idle_limits=(ttl,), rates=(1,), rounds=(0,), odds_spread=1, source=source)


def until(curve: HitRates, ttl: float) -> HitRates:
    """The curve cut off, or drawn out, to end at `ttl`."""
    kept = min(sum(limit < ttl for limit in curve.idle_limits) + 1, len(curve.rates))
    limits = (*curve.idle_limits[: kept - 1], ttl)
    ends = {"idle_limits": limits, "rates": curve.rates[:kept], "rounds": curve.rounds[:kept]}
    return curve.model_copy(update=ends)


def fitted(
    prior: HitRates, outcome: Outcome, rounds: Ints, outside: Ints, read: Ints, weight: float
) -> HitRates:
    """Rates that make a replay of `rounds` read what they recorded, drawn towards `prior` as if
    it stood for `weight` rounds in each band."""
    at_stake = outcome.found_tokens[rounds] - outside
    counted = (outcome.found[rounds] != NO_NODE) & (at_stake > 0)
    served, at_stake = np.maximum(read - outside, 0)[counted], at_stake[counted]
    if not len(served):
        return prior
    band = np.searchsorted(prior.idle_limits, outcome.idle[rounds][counted])
    bands = len(prior.rates)
    sizes, served_sum, stake_sum = (
        np.bincount(band, values, bands + 1)[:bands] for values in (None, served, at_stake)
    )
    own = np.minimum(served_sum / np.maximum(stake_sum, 1), 1)
    pull = np.where(sizes > 0, weight, 1)
    rates = (own * sizes + np.array(prior.rates) * pull) / (sizes + pull)
    hits = float(rates @ sizes)
    # Two standard errors of the log odds.
    spread = math.exp(2 * math.sqrt(1 / (hits + 1) + 1 / (sizes.sum() - hits + 1)))
    return HitRates(
        idle_limits=prior.idle_limits,
        step_tokens=prior.step_tokens,
        rates=np.minimum.accumulate(rates).round(4).tolist(),
        rounds=sizes.tolist(),
        odds_spread=min(spread, prior.odds_spread),
        source=f"fitted to {int(sizes.sum()):,} of this trace's rounds",
    )


def on_sample(curve: HitRates, rounds: int) -> HitRates:
    """Listed rates, their range widened by what chance does to so few rounds."""
    rate = curve.rates[0]
    # The rarer outcome sets the standard error of the log odds.
    variance = 1 / (rounds * min(rate, 1 - rate) + 0.5)
    spread = math.exp(math.hypot(math.log(curve.odds_spread), 2 * math.sqrt(variance)))
    return curve.model_copy(update={"odds_spread": spread})


def leaned(curve: HitRates, side: int) -> Floats:
    """The rates, at the low end of their range for -1 and the high end for 1."""
    rates, factor = np.array(curve.rates, np.float64), curve.odds_spread**side
    return rates * factor / (rates * factor + 1 - rates)


def assumption(curve: HitRates, models: str) -> Assumption:
    bands = zip(curve.rates, curve.idle_limits, strict=True)
    rates = ", ".join(f"{rate:.0%} to {format_duration(limit)}" for rate, limit in bands)
    return Assumption("hit rate", f"{rates} idle on {models}", curve.source, "--hit-rates")
