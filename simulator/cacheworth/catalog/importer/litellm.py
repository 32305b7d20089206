"""litellm's model metadata, which has more names, regions and capabilities but no history."""

import re
from collections.abc import Iterator
from typing import Any, get_args

from cacheworth.catalog.capabilities import Effort
from cacheworth.catalog.importer.offer import Offer, Values, rate
from cacheworth.catalog.labels import ANY_REGION, provider_name, tier_label

_MILLION = 10**6
_RATES = {
    "input_cost_per_token": "input",
    "cache_read_input_token_cost": "cached_input",
    "cache_creation_input_token_cost": "cache_write",
    "cache_creation_input_token_cost_above_1hr": "cache_write_long",
    "cache_creation_input_token_cost_above_12hr": "cache_write_long",
    "output_cost_per_token": "output",
}
_UPLIFTS = {
    "regional_processing_uplift_multiplier_us": {"region": "us"},
    "regional_processing_uplift_multiplier_eu": {"region": "eu"},
    "regional_endpoint_uplift_multiplier": {"region": ANY_REGION},
    "us": {"region": "us"},
    "fast": {"speed": "fast"},
}
_CAPABILITIES = {
    "tools": "supports_function_calling",
    "response_format": "supports_response_schema",
    "reasoning": "supports_reasoning",
    "temperature": "supports_sampling_params",
    "top_p": "supports_sampling_params",
}
_THRESHOLD = re.compile(r"input_cost_per_token_above_(\d+)k_tokens")


def read_litellm(data: Any) -> Iterator[tuple[str | None, Offer]]:
    """Each text model with its provider."""
    for name, entry in data.items():
        if not isinstance(entry, dict) or entry.get("mode") not in ("chat", "responses"):
            continue
        provider = provider_name(entry.get("litellm_provider", "").partition("-")[0])
        offer = Offer(name.lower(), "litellm", _by_size(entry), capabilities=_capabilities(entry))
        if offer.usable:
            _add_variants(offer, entry)
            yield provider, offer


def _rates(entry: Values, suffix: str = "") -> Values:
    rates = {
        name: rate(entry[key + suffix], _MILLION)
        for key, name in _RATES.items()
        if entry.get(key + suffix) is not None
    }
    # A write price of 0 means no surcharge, not free input.
    return {name: value for name, value in rates.items() if value or name == "output"}


def _by_size(entry: Values) -> list[Values]:
    if tiers := entry.get("tiered_pricing"):
        steps = {int(tier["range"][0]): _rates(tier) for tier in tiers if "range" in tier}
    else:
        sizes = sorted(int(found[1]) for key in entry if (found := _THRESHOLD.fullmatch(key)))
        steps = {0: _rates(entry)} | {k * 1000: _rates(entry, f"_above_{k}k_tokens") for k in sizes}
    search = (entry.get("search_context_cost_per_query") or {}).get("search_context_size_medium")
    tools = {"web_search": rate(search, 1000)} if search else {}
    return [
        ({"input_tokens_above": size} if size else {}) | rates | tools
        for size, rates in steps.items()
    ]


def _add_variants(offer: Offer, entry: Values) -> None:
    for tier in ("batches", "flex", "priority", "ultrafast"):
        label = {"service_tier": tier_label(tier)}
        offer.add_variant(label, _rates(entry, f"_{tier}"), offer.standard[0])
    factors = entry | (entry.get("provider_specific_entry") or {})
    offer.multipliers += [
        label | {"factor": rate(factors[key])} for key, label in _UPLIFTS.items() if key in factors
    ]


def _capabilities(entry: Values) -> Values:
    found: Values = {
        name: entry[key] for name, key in _CAPABILITIES.items() if isinstance(entry.get(key), bool)
    }
    if entry.get("max_output_tokens"):
        found["max_output_tokens"] = int(entry["max_output_tokens"])
    if levels := entry.get("reasoning_effort_levels"):
        found["efforts"] = [effort for effort in get_args(Effort) if effort in levels]
    if entry.get("default_reasoning_effort") in get_args(Effort):
        found["default_effort"] = entry["default_reasoning_effort"]
    return found
