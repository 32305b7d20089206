"""Which model, adapter and cache serve each round."""

from dataclasses import dataclass, replace
from typing import Final

from cacheworth.adapters import Adapter, adapter_for, adapter_of_model
from cacheworth.catalog import CacheRules, Catalog, Model
from cacheworth.catalog.rules import IntervalRules, MarkRules
from cacheworth.model.arrays import Ints
from cacheworth.model.errors import InputError
from cacheworth.model.notes import Assumption
from cacheworth.model.scenario import Scenario
from cacheworth.model.trace import Trace
from cacheworth.model.wording import listed

USUAL_MINIMUM: Final = 1024


@dataclass(frozen=True, eq=False)
class Route:
    """One model behind one API."""

    name: str | None
    model: Model | None
    adapter: Adapter
    rules_assumed: bool = False

    @classmethod
    def to(
        cls, catalog: Catalog, name: str | None, provider: str | None = None, api: str | None = None
    ) -> "Route":
        model = catalog.resolve(name, provider)
        if model is None:
            return cls(name, None, adapter_for(api))
        rules = model.cache
        assumed = not (rules.marks or rules.interval or rules.resource)
        if assumed:
            model = replace(model, cache=_rules_implied_by_rates(model))
        elif rules.interval and model.prices and all(p.cached_input is None for p in model.prices):
            # A host that lists no read rate gives no discount, whatever the maker's cache does.
            model = replace(model, cache=rules.model_copy(update={"interval": None}))
        return cls(name, model, adapter_for(api) if api else adapter_of_model(model), assumed)

    @property
    def cache(self) -> CacheRules:
        return self.model.cache if self.model else CacheRules()

    @property
    def cache_key(self) -> str:
        """Equal for routes to the same model, whatever its spelling and API."""
        model = self.model
        return repr((model.id, model.provider, model.region) if model else self.name)

    @property
    def has_resources(self) -> bool:
        """Only the model's own API reaches its cache resources."""
        native = self.model is not None and self.adapter is adapter_for(self.model.api)
        return native and self.cache.resource is not None

    @property
    def names(self) -> set[str]:
        """What a policy may call this route."""
        model = self.model
        names = (self.name, *((model.id, model.vendor, model.provider) if model else ()))
        return {name.lower() for name in names if name}

    @property
    def is_free(self) -> bool:
        return self.model is not None and not any(price.input for price in self.model.prices)

    @property
    def caches_unasked(self) -> bool:
        return bool(self.cache.interval or (self.cache.marks and self.cache.marks.automatic))

    def same_model(self, other: "Route") -> bool:
        if self.model is None or other.model is None:
            return False
        return self.name == other.name or all(
            getattr(self.model, key) == getattr(other.model, key)
            for key in ("id", "provider", "region", "service_tier")
        )

    def minimum(self, published: int | None, scenario: Scenario) -> int:
        if scenario.minimum_tokens is not None:
            return scenario.minimum_tokens
        return USUAL_MINIMUM if published is None else published

    def usual_minimum(self, scenario: Scenario) -> int:
        """Of the cache that a TTL policy uses."""
        rules = self.cache.marks or self.cache.interval
        return self.minimum(rules.minimum_tokens if rules else None, scenario)


def route_assumptions(routes: list[Route], scenario: Scenario) -> list[Assumption]:
    """What had to be assumed of the models' caches, where it can change a cost."""
    guessed: dict[str, list[str]] = {}
    unbounded = []
    for route in routes:
        rules = route.cache.marks or route.cache.interval
        if rules is None or route.is_free:
            continue
        if route.rules_assumed:
            kind = "marks that last 5m or 1h" if route.cache.marks else "best-effort caching"
            guessed.setdefault(kind, []).append(str(route.name))
        if rules.minimum_tokens is None and scenario.minimum_tokens is None:
            unbounded.append(str(route.name))
    source = "the price table has rates but no rules"
    notes = [
        Assumption("cache rules", f"{kind} on {listed(names)}", source, "--prices")
        for kind, names in guessed.items()
    ]
    if unbounded:
        value = f"{USUAL_MINIMUM:,} tokens on {listed(unbounded)}"
        notes.append(Assumption("minimum prefix", value, "not published", "minimum_tokens"))
    return notes


def recorded_routes(trace: Trace, catalog: Catalog) -> tuple[Ints, list[Route]]:
    """Each round's route as the log gives it, and the routes."""
    columns = ("model", "provider", "api")
    group, firsts = trace.groups(*columns)
    labels = [[trace.label(column, row) for column in columns] for row in firsts]
    return group, [Route.to(catalog, *names) for names in labels]


def cache_numbers(routes: list[Route]) -> list[int]:
    """For each route the first one to the same model."""
    keys = [route.cache_key for route in routes]
    first = {key: number for number, key in reversed(list(enumerate(keys)))}
    return [first[key] for key in keys]


def target_route(catalog: Catalog, name: str) -> Route:
    route = Route.to(catalog, name)
    if route.model is None:
        raise InputError(f"the price table has no model {name!r}; add it with --prices FILE")
    return route


def _rules_implied_by_rates(model: Model) -> CacheRules:
    if any(price.cache_write for price in model.prices):
        has_long = any(price.cache_write_long for price in model.prices)
        return CacheRules(marks=MarkRules(short_ttl=300, long_ttl=3600 if has_long else None))
    if any(price.cached_input is not None for price in model.prices):
        return CacheRules(interval=IntervalRules())
    return CacheRules()
