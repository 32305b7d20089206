"""A bundled model put together: the maker's entry, the seller's, then the reviewed overrides."""

from collections.abc import Iterator, Mapping
from typing import Any

from cacheworth.catalog.capabilities import Capabilities
from cacheworth.catalog.expansion import UNSET, amended, joined_sources, with_multipliers
from cacheworth.catalog.labels import ANY_REGION, GOVERNMENT
from cacheworth.catalog.lookup import Listing, Place
from cacheworth.catalog.model import Model
from cacheworth.catalog.names import CLOUDS, OPENROUTER, VENDORS
from cacheworth.catalog.price import LABELS, Multiplier, Price
from cacheworth.catalog.rules import CacheRules
from cacheworth.catalog.table import HOSTS, Table

Values = dict[str, Any]


def assemble(listing: Listing, table: Table, overrides: Values) -> Model:
    entry, follows_maker = _generated(listing, table)
    where = f"price table, {listing.place.id}"
    prices = [Price.validated(price, where) for price in entry["prices"]]
    multipliers = [Multiplier.validated(values, where) for values in entry["multipliers"]]
    for rule in _rules(listing, entry["vendor"], overrides):
        cited = {"source": rule["source"], "checked": str(overrides["checked"])}
        for key in ("cache", "capabilities"):
            if key in rule:
                source = joined_sources(entry[key].get("source"), rule["source"])
                entry[key] = _merged(entry[key], rule[key] | cited | {"source": source})
        entry["api"] = rule.get("api", entry.get("api"))
        if follows_maker or "providers" in rule:
            prices, multipliers = _repriced(prices, multipliers, rule, cited)
    premiums = {m.region for m in multipliers if m.factor != 1} | {p.region for p in prices}
    if premiums <= {None, GOVERNMENT}:
        multipliers = [m for m in multipliers if m.region in (None, GOVERNMENT)]
    own_format = listing.provider in ("bedrock", OPENROUTER)
    return Model(
        id=listing.place.id.partition("/")[2] if listing.place.file == HOSTS else listing.place.id,
        provider=listing.provider,
        api=overrides["apis"][listing.provider] if own_format else entry.get("api"),
        vendor=entry["vendor"],
        same_in_all_regions=listing.provider in CLOUDS and premiums <= {None, GOVERNMENT},
        prices=tuple(with_multipliers(prices, multipliers)),
        cache=CacheRules.validated(entry["cache"], where),
        capabilities=Capabilities.validated(entry["capabilities"], where),
    )


def _generated(listing: Listing, table: Table) -> tuple[Values, bool]:
    """The imported entry, and whether its rates are the maker's."""
    original, own = (_cited(place, table) for place in (listing.original, listing.own))
    follows_maker = "prices" not in own
    multipliers = original.get("multipliers", [])
    if listing.provider == OPENROUTER and follows_maker:
        multipliers = [multiplier for multiplier in multipliers if "region" not in multiplier]
    elif listing.provider not in VENDORS:
        multipliers = []
    entry = {
        "vendor": VENDORS[listing.original.file] if listing.original else own["vendor"],
        "prices": original["prices"] if follows_maker else own["prices"],
        "multipliers": multipliers + own.get("multipliers", []),
        "capabilities": original.get("capabilities") or own.get("capabilities", {}),
        "cache": {},
    }
    return entry, follows_maker


def _cited(place: Place | None, table: Table) -> Values:
    if place is None:
        return {}
    entry = table[place.file].entry(place.id)
    checked = str(table[place.file].checked)
    for price in entry.get("prices", ()):
        price.update(source=entry["source"], checked=checked)
    if "capabilities" in entry:
        entry["capabilities"].update(source="litellm", checked=checked)
    return entry


def _rules(listing: Listing, vendor: str, overrides: Values) -> Iterator[Values]:
    model = (listing.original or listing.place).id.rpartition("/")[2]
    # A host's cache and prices are its own, whoever made the model and whoever bills.
    seller = HOSTS if listing.place.file == HOSTS else listing.provider
    for rule in (*overrides.get(vendor, ()), *overrides["every_vendor"]):
        if seller in rule.get("providers", (seller,)) and any(
            model.startswith(pattern[:-1]) if pattern.endswith("*") else model == pattern
            for pattern in rule.get("models", ("*",))
        ):
            yield rule


def _repriced(
    prices: list[Price], multipliers: list[Multiplier], rule: Values, cited: Values
) -> tuple[list[Price], list[Multiplier]]:
    source = rule["source"]
    if "prices" in rule:
        prices = [Price.validated(price | cited, source) for price in rule["prices"]]
    prices = prices + [
        Price.validated(price | cited, source) for price in rule.get("later_prices", ())
    ]
    for amendment in rule.get("amend", ()):
        prices = amended(prices, amendment, source)
    stated = [
        Multiplier.validated(values | {"source": source}, source)
        for values in rule.get("multipliers", ())
    ]
    replaced = {_label(multiplier) for multiplier in stated}
    if ANY_REGION in replaced:
        replaced |= {multiplier.region for multiplier in multipliers} - {None, GOVERNMENT}
    prices = [price for price in prices if _label(price) not in replaced]
    return prices, [m for m in multipliers if _label(m) not in replaced] + stated


def _label(scope: Price | Multiplier) -> str | None:
    return next(filter(None, (getattr(scope, label) for label in LABELS)), None)


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Values:
    merged = dict(base)
    for key, value in changes.items():
        if value == UNSET:
            merged.pop(key, None)
        else:
            merged[key] = _merged(base.get(key, {}), value) if isinstance(value, dict) else value
    return merged
