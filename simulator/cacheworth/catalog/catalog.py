"""The bundled price table, with a user's price file over it."""

from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from cacheworth.catalog.assembly import assemble
from cacheworth.catalog.labels import ANY_REGION, provider_name
from cacheworth.catalog.lookup import Listing, Lookup
from cacheworth.catalog.model import Model
from cacheworth.catalog.names import CLOUDS, OPENROUTER, VENDORS, Name, parse_name
from cacheworth.catalog.price import RATES, Price
from cacheworth.catalog.price_file import OwnModel, read_price_file
from cacheworth.catalog.table import BUNDLED, Table
from cacheworth.model.written import read_toml


class _Spelling(NamedTuple):
    """A name, as written and as understood."""

    text: str
    name: Name
    listing: Listing | None


@cache
def _overrides() -> dict[str, Any]:
    return read_toml(BUNDLED / "overrides.toml")


class Catalog:
    def __init__(self, table: Table, prices: str | Path | None = None) -> None:
        self._table = table
        self._lookup = Lookup(table, _overrides()["aliases"])
        self._path = str(prices)
        self._currency, self._own = read_price_file(prices) if prices is not None else ("USD", {})
        self._resolved: dict[tuple[str, str | None], Model | None] = {}
        self._assembled: dict[Listing, Model] = {}

    @classmethod
    def load(cls, prices: str | Path | None = None) -> Self:
        """The bundled table. `prices` is a price file, or a folder written by `import_prices`."""
        if prices is not None and Path(prices).is_dir():
            return cls(Table(Path(prices)))
        return cls(Table(BUNDLED), prices)

    @property
    def as_of(self) -> date:
        """The day the table was imported."""
        return self._table["anthropic"].checked

    def names(self) -> list[str]:
        """The names of the user's models, the makers' and OpenRouter's."""
        files = (*VENDORS, OPENROUTER)
        return [*self._own, *(name for file in files for name in self._table[file].ids)]

    def resolve(self, name: str | None, provider: str | None = None) -> Model | None:
        """The model that a log calls `name`, as `provider` bills it; None if it is not listed."""
        if not name or not name.strip():
            return None
        if (name, provider) not in self._resolved:
            self._resolved[name, provider] = self._resolve(name, provider)
        return self._resolved[name, provider]

    def _spelling(self, text: str, provider: str | None = None) -> _Spelling:
        name = parse_name(text)
        return _Spelling(text.strip().lower(), name, self._lookup.listing(name, provider))

    def _resolve(self, text: str, provider: str | None) -> Model | None:
        logged = self._spelling(text, provider)
        # Where the host is not listed, the model's rules are still its maker's.
        known = logged if logged.listing else self._spelling(text)
        scores = [(_closeness(own, known), own, key) for own, key in self._own_spellings]
        best = max((score for score, _, _ in scores), default=0)
        if best:
            return self._own_model([(own, key) for s, own, key in scores if s == best], known)
        if logged.name.variant == "free":
            return _free(self._bundled(known) or Model(logged.text))
        return self._bundled(logged)

    @cached_property
    def _own_spellings(self) -> list[tuple[_Spelling, str]]:
        return [
            (self._spelling(text), key)
            for key, model in self._own.items()
            for text in (key, *model.aliases)
        ]

    def _bundled(self, spelling: _Spelling) -> Model | None:
        listing, name = spelling.listing, spelling.name
        if listing is None:
            return None
        if listing not in self._assembled:
            self._assembled[listing] = assemble(listing, self._table, _overrides())
        model = self._assembled[listing]
        tier = name.variant if name.variant == "batch" else None
        if not (name.region or tier):
            return model
        return replace(model, region=name.region, service_tier=tier)

    def _own_model(self, matches: list[tuple[_Spelling, str]], logged: _Spelling) -> Model:
        spelling, key = matches[0]
        base = self._bundled(logged) or self._unlisted(key, self._own[key], logged.name)
        models = [
            self._own[key].over(base, self._path, self._currency)
            for key in dict.fromkeys(key for _, key in matches)
        ]
        # Two entries that fit equally well leave every round tied, unless they agree.
        prices = [price for prices in dict.fromkeys(m.prices for m in models) for price in prices]
        model = replace(models[0], prices=tuple(prices))
        if model.prices == base.prices:
            return model
        # Rates given for a regional or batch name are already that region's or tier's.
        if spelling.name.region:
            model = replace(model, same_in_all_regions=True)
            if not any(price.region for price in prices):
                model = replace(model, prices=_also_for(model.prices, region=base.region))
        if spelling.name.variant == "batch":
            model = replace(model, prices=_also_for(model.prices, service_tier="batch"))
        return model

    @staticmethod
    def _unlisted(key: str, own: OwnModel, name: Name) -> Model:
        provider = own.provider or (name.platform if name.platform in CLOUDS else None)
        api = _overrides()["apis"].get(provider)
        return Model(key, provider, api, region=name.region, same_in_all_regions=True)


def _closeness(own: _Spelling, logged: _Spelling) -> int:
    """How well a name in the user's file fits a logged one; 0 if it is another model."""
    if own.text == logged.text:
        return 100
    ours, theirs = own.name, logged.name
    if ours.variant != theirs.variant and (ours.variant or theirs.variant == "free"):
        return 0
    if ours.region not in (None, ANY_REGION, theirs.region):
        return 0
    if ours.region == ANY_REGION and theirs.region in (None, "global"):
        return 0
    both_dated = ours.bare != ours.undated and theirs.bare != theirs.undated
    if both_dated and _date_digits(ours) != _date_digits(theirs):
        return 0
    if not _same_model(own, logged):
        return 0
    same_seller = _seller(own) == _seller(logged)
    if not same_seller and _seller(own) not in (None, *VENDORS):
        return 0
    same_name = 2 if ours.bare == theirs.bare or both_dated else ours.bare == ours.undated
    return 1 + 16 * (ours.region == theirs.region) + 8 * same_seller + same_name


def _date_digits(name: Name) -> str:
    return "".join(filter(str.isdigit, name.bare.removeprefix(name.undated)))


def _seller(spelling: _Spelling) -> str | None:
    if spelling.listing:
        return spelling.listing.provider
    return spelling.name.platform or provider_name(spelling.name.maker)


def _same_model(own: _Spelling, logged: _Spelling) -> bool:
    if own.listing and logged.listing:
        return (own.listing.original or own.listing.own) == (
            logged.listing.original or logged.listing.own
        )
    return own.name.bare in (logged.name.bare, logged.name.undated)


def _also_for(prices: tuple[Price, ...], **label: str | None) -> tuple[Price, ...]:
    if set(label.values()) <= {None, "global"}:
        return prices
    return (*prices, *(price.model_copy(update=label) for price in prices))


def _free(model: Model) -> Model:
    nothing = Price(**dict.fromkeys(RATES[:-1], Decimal(0)), source="OpenRouter's free variant")
    return replace(model, provider=OPENROUTER, api=OPENROUTER, prices=(nothing,))
