"""From the compact ways of stating rates to the full list of entries."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, Final

from cacheworth.catalog.price import RATES, TOKEN_RATES, Multiplier, Price, Scope

UNSET: Final = "unknown"
"""In the overrides, withdraws a value."""

_FINEST_RATE = Decimal("1e-9")


def with_multipliers(prices: Sequence[Price], multipliers: Sequence[Multiplier]) -> list[Price]:
    """Every combination: a tier or a speed but not both, each in any region."""
    services = [multiplier for multiplier in multipliers if not multiplier.region]
    regions = [multiplier for multiplier in multipliers if multiplier.region]
    plain = [price for price in prices if not (price.service_tier or price.speed)]
    served = [*prices, *_scaled(plain, services)]
    return [*served, *_scaled([price for price in served if not price.region], regions)]


def _scaled(prices: Sequence[Price], multipliers: Iterable[Multiplier]) -> Iterator[Price]:
    for multiplier in multipliers:
        label = multiplier.model_dump(include={"service_tier", "speed", "region"})
        label = {key: value for key, value in label.items() if value}
        factors = dict.fromkeys(TOKEN_RATES, multiplier.factor)
        if multiplier.cached_input_factor is not None:
            factors["cached_input"] = multiplier.cached_input_factor
        for price in _within(prices, multiplier):
            rates = {
                name: plain_decimal(rate * factor)
                for name, factor in factors.items()
                if (rate := getattr(price, name)) is not None
            }
            source = joined_sources(price.source, multiplier.source)
            yield price.model_copy(update={**label, **rates, "source": source})


def amended(prices: Sequence[Price], amendment: Mapping[str, Any], source: str) -> list[Price]:
    """`prices` with some rates changed for a period, splitting entries at its ends.

    A new rate is a number, `UNSET`, or a table of other rates' weights such as `{input = 2.5}`.
    """
    rates = {name: value for name, value in amendment.items() if name in RATES}
    period = Scope.validated({k: v for k, v in amendment.items() if k not in rates}, source)
    changed = [
        price.model_copy(
            update={name: _new_rate(price, value) for name, value in rates.items()}
            | {"source": joined_sources(price.source, source)}
        )
        for price in _within(prices, period)
    ]
    start, end = period.effective_from, period.effective_until
    before = _within(prices, Scope(effective_until=start)) if start else ()
    after = _within(prices, Scope(effective_from=end)) if end else ()
    return [*before, *changed, *after]


def _new_rate(price: Price, value: Any) -> Decimal | None:
    if not isinstance(value, Mapping):
        return None if value == UNSET else Decimal(value)
    if any(getattr(price, name) is None for name in value):
        return None
    total = Decimal(sum(getattr(price, name) * weight for name, weight in value.items()))
    return plain_decimal(total.quantize(_FINEST_RATE))


def _within(prices: Iterable[Price], period: Scope) -> Iterator[Price]:
    """The entries in force during `period`, cut to it."""
    for price in prices:
        if period.starts <= price.starts and price.ends <= period.ends:
            yield price
        elif period.starts < price.ends and price.starts < period.ends:
            start = max(price, period, key=lambda scope: scope.starts).effective_from
            end = min(price, period, key=lambda scope: scope.ends).effective_until
            yield price.model_copy(update={"effective_from": start, "effective_until": end})


def plain_decimal(number: Decimal) -> Decimal:
    """Without trailing zeros or an exponent."""
    return Decimal(f"{number.normalize():f}")


def joined_sources(*sources: str | None) -> str | None:
    parts = (part for source in sources if source for part in source.split("; "))
    return "; ".join(dict.fromkeys(parts)) or None
