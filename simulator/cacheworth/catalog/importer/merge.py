"""The two sources as one table for each provider. Where they differ, genai-prices wins."""

import re
from collections import defaultdict
from collections.abc import Iterable
from copy import deepcopy

from cacheworth.catalog.importer.offer import Offer, Values
from cacheworth.catalog.labels import ANY_REGION, GOVERNMENT, condition_label, provider_name
from cacheworth.catalog.names import CLOUDS, OPENROUTER, VENDORS, Name, parse_name, undated
from cacheworth.catalog.price import RATES
from cacheworth.catalog.table import HOSTS

_FAMILIES = {
    "anthropic": "claude",
    "openai": "gpt|chatgpt|chat-latest|o[1-9]|codex|computer-use|daybreak",
    "gemini": "gemini|gemma|deep-research",
    "deepseek": "deepseek",
    "xai": r"(xai\.)?grok",
    "zai": r"(zai\.)?glm",
    "qwen": "qwen|qwq",
    "amazon": r"amazon\.nova",
}
_OPEN_WEIGHTS = re.compile("gpt-oss|gemma")
"""Their makers do not sell them; sources file other hosts' prices under the maker."""
_OWN_MODEL = re.compile(r"-(codex|chat|search)\b")
"""genai-prices lists these under the model that has the same price."""
_SOLD_BY_MANY = ("deepseek", "zai", "qwen")
_HOSTS = [
    "baseten",
    "cerebras",
    "deepinfra",
    "fireworks",
    "gmicloud",
    "groq",
    "nebius",
    "novita",
    "streamlake",
    "together",
    "wandb",
]


class Shelf(dict[str, Offer]):
    """One provider's models, by id."""

    def named(self, name: str) -> Offer | None:
        return self.get(name) or next((o for o in self.values() if name in o.aliases), None)

    def find(self, name: str) -> Offer | None:
        return self.named(name) or self.named(undated(name))

    def add(self, name: str, offer: Offer, aliases: Iterable[str] = ()) -> Offer:
        """File `offer` as a new model, or add what it knows to the one it repeats."""
        known = self.find(name)
        if known is None or not (self.named(name) or offer.agrees_with(known)):
            known = self[name] = offer
            offer.name, offer.aliases = name, []
        else:
            _complete(known, offer, name)
        for alias in aliases:
            listed = self.find(alias)
            if listed is None or (listed is not known and not self.named(alias)):
                known.aliases.append(alias)
        return known


def _complete(known: Offer, other: Offer, name: str) -> None:
    if name == known.name or not known.capabilities:
        known.capabilities = other.capabilities or known.capabilities
    if not other.agrees_with(known):
        return
    labels = {_label(entry) for entry in (*known.multipliers, *known.prices)}
    known.multipliers += [m for m in other.multipliers if _label(m) not in labels]
    for price in known.prices:
        for twin in other.prices:
            same = ("input", "output", "input_tokens_above", "service_tier")
            missing = twin.keys() & set(RATES) - price.keys()
            if missing and all(price.get(key) == twin.get(key) for key in same):
                price.update({key: twin[key] for key in RATES if key in missing})
                known.source = ", ".join(dict.fromkeys([*known.source.split(", "), other.source]))


def _label(entry: Values) -> str | None:
    return entry.get("service_tier") or entry.get("speed") or entry.get("region")


def _maker(name: str) -> str | None:
    return next((maker for maker, start in _FAMILIES.items() if re.match(start, name)), None)


def merge(offers: Iterable[tuple[str | None, Offer]]) -> dict[str, dict[str, Values]]:
    """The entries of each file. Earlier offers take precedence."""
    by_provider: dict[str | None, list[Offer]] = defaultdict(list)
    for provider, offer in offers:
        by_provider[provider].append(offer)
    makers = {maker: _makers_shelf(maker, by_provider[maker]) for maker in VENDORS}
    files = {maker: {k: _entry(o) for k, o in shelf.items()} for maker, shelf in makers.items()}
    # genai-prices has one list for Google, which holds the other makers' models on Vertex.
    by_provider["vertex"][:0] = [o for o in by_provider["gemini"] if o.name.startswith("claude")]
    for cloud in CLOUDS:
        shelf = _cloud_shelf(by_provider[cloud], makers)
        files[cloud] = {k: _resold(o, _original(k, makers)) for k, o in shelf.items()}
    routed = _openrouter_shelf(by_provider[OPENROUTER])
    files[OPENROUTER] = {k: _routed(offer, makers) for k, offer in routed.items()}
    files[HOSTS] = _hosted(by_provider, routed, makers)
    return files


def _makers_shelf(maker: str, offers: list[Offer]) -> Shelf:
    shelf = Shelf()
    for offer in deepcopy(offers):
        name = parse_name(offer.name).bare
        if _maker(name) != maker or _OPEN_WEIGHTS.match(name):
            continue
        aliases = [alias for alias in offer.aliases if "/" not in alias]
        if name.endswith("-latest") and name.removesuffix("-latest") in aliases:
            name, aliases = name.removesuffix("-latest"), [name, *aliases]
        separate = [a for a in aliases if _OWN_MODEL.search(a) and not _OWN_MODEL.search(name)]
        for alias in separate:
            shelf.add(alias, Offer(alias, offer.source, offer.standard_service))
        shelf.add(name, offer, [alias for alias in aliases if alias not in separate])
    return shelf


def _original(name: str, makers: dict[str, Shelf]) -> tuple[str, Offer] | None:
    maker = _maker(name) or ""
    offer = makers[maker].find(name) if maker in makers else None
    return (maker, offer) if offer else None


def _cloud_shelf(offers: list[Offer], makers: dict[str, Shelf]) -> Shelf:
    """A source lists each region as a model of its own; here it is a multiplier."""
    named = [(parse_name(o.name.replace("regional.", "")), o) for o in deepcopy(offers)]
    shelf = Shelf()
    for name, offer in sorted(named, key=lambda pair: _region_rank(pair[0])):
        region = condition_label(name.region)
        # Single regions, such as eu-west-1, are priced by their geography.
        if not _maker(name.bare) or (region and region[-1].isdigit()):
            continue
        original = _original(name.bare, makers)
        model = original[1].name if original else name.bare
        known = shelf.find(model)
        if known is None and region and original:
            known = shelf.add(model, Offer(model, offer.source, original[1].standard_service))
        if known and region:
            _add_region(known, region, offer)
        elif region != GOVERNMENT:
            dated = undated(name.bare) != name.bare and "@" not in name.bare
            snapshot = dated and known and not offer.agrees_with(known)
            shelf.add(name.bare if snapshot else model, offer)
    return shelf


def _region_rank(name: Name) -> tuple[bool, bool]:
    """The global price first: the others are stated against it."""
    return condition_label(name.region) is not None, name.region != ANY_REGION


def _add_region(known: Offer, region: str, offer: Offer) -> None:
    rates = offer.latest_rates
    base = known.standard[-1]
    if offer.source == "litellm":
        # It may be quoting an earlier period, so the nearest rates below are the base.
        below = [price for price in known.standard if price["input"] <= rates["input"]]
        base = max(below, key=lambda price: price["input"], default=base)
    known.add_variant({"region": region}, rates, base)
    known.capabilities = known.capabilities or offer.capabilities


def _openrouter_shelf(offers: list[Offer]) -> Shelf:
    shelf = Shelf()
    for offer in sorted(offers, key=lambda offer: offer.name.endswith(":batch")):
        name = offer.name.removeprefix("openrouter/")
        maker, _, model = name.partition("/")
        if provider_name(maker) not in VENDORS or not model:
            continue
        if (base := shelf.find(name.removesuffix(":batch"))) and model.endswith(":batch"):
            base.add_variant({"service_tier": "batch"}, offer.latest_rates, base.standard[-1])
        elif not model.endswith(":batch"):
            shelf.add(name, offer, [a for a in offer.aliases if not a.endswith(":beta")])
    return shelf


def _routed(offer: Offer, makers: dict[str, Shelf]) -> Values:
    prefix, _, model = offer.name.partition("/")
    maker = provider_name(prefix) or ""
    spellings = (model, model.replace(".", "-"))
    original = next(filter(None, (makers[maker].find(name) for name in spellings)), None)
    if maker == "gemini":
        # The figure listed as Gemini's write price is, in most periods, the storage part alone.
        for price in offer.prices:
            price.pop("cache_write", None)
    entry = _resold(offer, (maker, original) if original else None, VENDORS[maker])
    if maker in _SOLD_BY_MANY:
        return entry | {"source": offer.source, "prices": offer.prices}
    return entry if "prices" in entry else {k: v for k, v in entry.items() if k != "multipliers"}


def _hosted(
    by_provider: dict[str | None, list[Offer]], routed: Shelf, makers: dict[str, Shelf]
) -> dict[str, Values]:
    """Third-party hosts' own prices for the models that OpenRouter sends to them."""
    models = {name.partition("/")[2] for name in routed}
    shelf = Shelf()
    for host in _HOSTS:
        for offer in by_provider[host]:
            model = offer.name.rpartition("/")[2]
            if model in models and _maker(model):
                shelf.add(f"{host}/{model}", offer)
    entries = {}
    for name, offer in shelf.items():
        original = _original(name.partition("/")[2], makers)
        own = {"source": offer.source, "prices": offer.prices}
        entries[name] = _resold(offer, original) | own
    return entries


def _entry(offer: Offer) -> Values:
    entry = {
        "aliases": offer.aliases,
        "source": offer.source,
        "prices": offer.prices,
        "multipliers": offer.multipliers,
        "capabilities": offer.capabilities,
    }
    return {key: value for key, value in entry.items() if value}


def _resold(
    offer: Offer,
    original: tuple[str, Offer] | None,
    vendor: str | None = None,
) -> Values:
    """A reseller's entry. At the maker's price it follows the maker's fuller history."""
    entry = _entry(offer)
    if original is None:
        maker = _maker(offer.name.rpartition("/")[2]) or ""
        return entry | {"vendor": vendor or VENDORS.get(maker, maker)}
    maker, makers_offer = original
    entry.pop("capabilities", None)
    if offer.agrees_with(makers_offer):
        del entry["source"], entry["prices"]
    return entry | {"same_as": f"{maker}/{makers_offer.name}"}
