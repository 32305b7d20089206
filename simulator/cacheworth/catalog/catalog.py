"""The bundled price table, with a user's price file over it."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from datetime import date
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

from cacheworth.catalog.assembly import assemble
from cacheworth.catalog.labels import condition_label, provider_name
from cacheworth.catalog.lookup import Listing, Lookup
from cacheworth.catalog.matching import Spelling, closeness
from cacheworth.catalog.model import Model
from cacheworth.catalog.names import CLOUDS, OPENROUTER, VENDORS, Name, parse_name
from cacheworth.catalog.price import TOKEN_RATES, Price
from cacheworth.catalog.price_file import OwnModel, read_price_file
from cacheworth.catalog.table import BUNDLED, Table
from cacheworth.model.written import read_toml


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
        self._change: Callable[[Model], Model] = lambda model: model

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
            model = self._resolve(name, provider)
            self._resolved[name, provider] = model and self._change(model)
        return self._resolved[name, provider]

    def changed(self, change: Callable[[Model], Model]) -> "Catalog":
        """A what-if: this catalog with every model passed through `change`."""
        other = copy(self)
        other._resolved, other._change = {}, change
        return other

    def _spelling(self, text: str, provider: str | None = None) -> Spelling:
        name = parse_name(text)
        return Spelling(text.strip().lower(), name, self._lookup.listing(name, provider))

    def _resolve(self, text: str, provider: str | None) -> Model | None:
        logged = self._spelling(text, provider)
        # Where the host is not listed, the model's rules are still its maker's.
        known = logged if logged.listing else self._spelling(text)
        billers = map(provider_name, (provider or "").split("/"))
        known = known._replace(billers=tuple(filter(None, billers)))
        scores = [(closeness(own, known), own, key) for own, key in self._own_spellings]
        best = max((score for score, _, _ in scores), default=())
        if best:
            return self._own_model([(own, key) for s, own, key in scores if s == best], known)
        if logged.name.variant == "free":
            return _free(self._bundled(known) or Model(logged.text))
        return self._bundled(logged)

    @cached_property
    def _own_spellings(self) -> list[tuple[Spelling, str]]:
        return [
            (self._spelling(text), key)
            for key, model in self._own.items()
            for text in (key, *model.aliases)
        ]

    def _bundled(self, spelling: Spelling) -> Model | None:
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

    def _own_model(self, matches: list[tuple[Spelling, str]], logged: Spelling) -> Model:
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
        # Rates given under a regional or batch name are already that region's or tier's.
        if spelling.name.region:
            model = _labelled(model, "region", condition_label(base.region))
        if spelling.name.variant == "batch":
            model = _labelled(model, "service_tier", "batch")
        return model

    @staticmethod
    def _unlisted(key: str, own: OwnModel, name: Name) -> Model:
        provider = own.provider or (name.platform if name.platform in CLOUDS else None)
        api = _overrides()["apis"].get(provider)
        return Model(key, provider, api, region=name.region, same_in_all_regions=True)


def _labelled(model: Model, label: str, value: str | None) -> Model:
    if any(getattr(price, label) for price in model.prices):
        return model
    return replace(model, prices=tuple(p.model_copy(update={label: value}) for p in model.prices))


def _free(model: Model) -> Model:
    source = "OpenRouter's free variant"
    nothing = Price.validated(dict.fromkeys(TOKEN_RATES, 0) | {"source": source}, source)
    return replace(model, provider=OPENROUTER, api=OPENROUTER, prices=(nothing,))
