"""The JSON form of genai-prices, which has price history."""

from collections.abc import Iterator
from datetime import date
from itertools import pairwise
from typing import Any

from cacheworth.catalog.importer.offer import Offer, Values, is_plain, rate
from cacheworth.catalog.labels import provider_name, tier_label

_RATES = {
    "input_mtok": "input",
    "cache_read_mtok": "cached_input",
    "cache_write_mtok": "cache_write",
    "cache_write_1h_mtok": "cache_write_long",
    "output_mtok": "output",
    "web_searches_kcount": "web_search",
}


def read_genai_prices(data: Any, today: date) -> Iterator[tuple[str | None, Offer]]:
    """Each model with its provider."""
    for provider in data["providers"] if isinstance(data, dict) else data:
        for model in provider["models"]:
            offer = Offer(model["id"].lower(), "genai-prices", _history(model["prices"]))
            if offer.usable:
                offer.aliases = [name for name in _literals(model["match"]) if is_plain(name)]
                _add_variants(offer, model.get("price_variants") or [], today)
                yield provider_name(provider["id"]), offer


def _literals(clause: Values) -> Iterator[str]:
    """The whole names in a match clause. What else its patterns would match is left out."""
    for kind, value in clause.items():
        if kind.rstrip("_") in ("or", "and"):
            yield from (name for part in value for name in _literals(part))
        elif kind == "equals" or (
            kind in ("starts_with", "contains")
            and value[-1].isalnum()
            and not value.endswith(("-0", "-2025", "-v1"))
        ):
            yield value.lower()


def _history(prices: Values | list[Values]) -> list[Values]:
    periods: list[tuple[date | None, list[Values]]] = []
    for period in prices if isinstance(prices, list) else [{"prices": prices}]:
        constraint = period.get("constraint") or {}
        entries = _by_size(period["prices"])
        if "start_time" in constraint:
            # A daily window carries no date: it belongs to the period listed before it.
            hours = f"{constraint['start_time'][:5]}-{constraint['end_time'][:5]}"
            periods[-1][1].extend({"hours_utc": [hours]} | entry for entry in entries)
        else:
            periods.append((_start(period), entries))
    history = []
    for (start, entries), (end, _) in pairwise([*periods, (None, [])]):
        dates = {"effective_from": start, "effective_until": end}
        history += [{k: day for k, day in dates.items() if day} | entry for entry in entries]
    return history


def _start(period: Values) -> date | None:
    start = (period.get("constraint") or {}).get("start_date")
    return date.fromisoformat(start) if start else None


def _by_size(prices: Values) -> list[Values]:
    """The base entry, then one for each long-context threshold."""
    steps = {}
    for key, name in _RATES.items():
        if isinstance(value := prices.get(key), dict):
            steps[name] = {0: value["base"]} | {t["start"]: t["price"] for t in value["tiers"]}
        elif value is not None:
            steps[name] = {0: value}
    return [
        ({"input_tokens_above": size} if size else {})
        | {name: rate(by[max(s for s in by if s <= size)]) for name, by in steps.items()}
        for size in sorted({0}.union(*steps.values()))
    ]


def _add_variants(offer: Offer, variants: list[Values], today: date) -> None:
    # A variant's start is the day it was verified, so it is taken as a ratio to that day's rates.
    for variant in variants:
        when, day = variant["when"], _start(variant) or today
        tier = tier_label(when.get("processing") or when.get("service_tier"))
        label = {"service_tier": tier} if tier else {"speed": when.get("speed")}
        if day <= today and all(label.values()):
            standard = [p for p in offer.standard if p.get("effective_from", day) <= day][-1]
            unchanged = {name: standard[name] for name in _RATES.values() if name in standard}
            rates = _by_size(variant["prices"])[0]
            if rates:
                offer.add_variant(label, unchanged | rates, standard)
