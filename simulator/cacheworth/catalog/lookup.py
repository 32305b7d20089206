"""From a name and a provider, as a log gives them, to a place in the table."""

from typing import NamedTuple

from cacheworth.catalog.labels import provider_name
from cacheworth.catalog.names import CLOUDS, OPENROUTER, OPENROUTER_PREFIXES, VENDORS, Name
from cacheworth.catalog.table import HOSTS, Table

_COMPATIBLE_APIS = ("openai", "anthropic")
"""Logs name these for any server that speaks their protocol."""


class Place(NamedTuple):
    """One model's table in one file."""

    file: str
    id: str


class Listing(NamedTuple):
    """Who sells a model, and where its entries are."""

    provider: str
    own: Place | None
    """The seller's entry, if it has one."""
    original: Place | None
    """The maker's entry, which gives whatever the seller's does not."""

    @property
    def place(self) -> Place:
        place = self.own or self.original
        assert place is not None
        return place


class Lookup:
    def __init__(self, table: Table, aliases: dict[str, str]) -> None:
        self._table = table
        self._aliases = aliases

    def listing(self, name: Name, hint: str | None) -> Listing | None:
        seller, _, host_spelling = (hint or "").partition("/")
        provider = provider_name(seller)
        if provider == OPENROUTER or name.platform == OPENROUTER:
            host = provider_name(host_spelling.partition("/")[0])
            return self._routed(name, host)
        if name.platform and (provider is None or provider in (*VENDORS, *CLOUDS)):
            provider = name.platform
        if provider in CLOUDS:
            return self._in_cloud(name, provider)
        if provider in VENDORS:
            return self._at_maker(name, provider)
        return self._hosted(name, provider) if provider else self._unattributed(name)

    def _find(self, file: str, name: str) -> Place | None:
        found = self._table[file].find(self._aliases.get(name, name))
        return Place(file, found) if found else None

    def _original(self, name: Name, makers: tuple[str, ...]) -> Place | None:
        return next(filter(None, (self._find(maker, name.bare) for maker in makers)), None)

    def _listed(self, provider: str, place: Place | None) -> Listing | None:
        if place is None:
            return None
        if place.file in VENDORS:
            return Listing(provider, None, place)
        original = self._table[place.file].entry(place.id).get("same_as")
        return Listing(provider, place, Place(*original.split("/")) if original else None)

    def _at_maker(self, name: Name, provider: str) -> Listing | None:
        if found := self._listed(provider, self._find(provider, name.bare)):
            return found
        if provider == "gemini":
            return self._in_cloud(name, "vertex")
        return self._unattributed(name) if provider in _COMPATIBLE_APIS else None

    def _in_cloud(self, name: Name, cloud: str) -> Listing | None:
        original = self._original(name, CLOUDS[cloud])
        own = self._find(cloud, name.bare) or (original and self._find(cloud, original.id))
        return self._listed(cloud, own or original)

    def _unattributed(self, name: Name) -> Listing | None:
        maker = provider_name(name.maker)
        # LiteLLM's prefixes are the providers' own names, and Anthropic's own ids hold no dot.
        if name.maker and (name.maker != maker or (maker == "anthropic" and "." in name.bare)):
            routed = name.maker.lstrip("~") in OPENROUTER_PREFIXES.values()
            if routed and (found := self._routed(name, None)):
                return found
        makers = (maker,) if maker in VENDORS and maker != "openai" else tuple(VENDORS)
        if original := self._original(name, tuple(filter(None, makers))):
            return Listing(original.file, None, original)
        if name.maker:
            return self._routed(name, None)
        on_vertex = self._listed("vertex", self._find("vertex", name.bare))
        return on_vertex if name.bare.startswith("gemini-") else None

    def _routed(self, name: Name, host: str | None) -> Listing | None:
        """On OpenRouter, where the host that served a request sets its price."""
        named = provider_name(name.maker)
        maker = named if named in VENDORS else None
        original = self._original(name, (maker,) if maker else tuple(VENDORS))
        maker = maker or (original.file if original else None)
        if maker is None:
            return None
        path = f"{name.maker or OPENROUTER_PREFIXES[maker]}/{name.bare}"
        own = self._find(OPENROUTER, path)
        found = self._listed(OPENROUTER, own or original)
        if found is None or host is None:
            return found
        if host == maker and found.original and not self._passes_price_on(found):
            return Listing(OPENROUTER, None, found.original)
        # OpenRouter's host "Google" is Vertex.
        if host == maker or maker in CLOUDS.get("vertex" if host == "gemini" else host, ()):
            return found
        hosted = self._hosted(Name(found.place.id.rpartition("/")[2]), host)
        return hosted and hosted._replace(provider=OPENROUTER)

    def _passes_price_on(self, listing: Listing) -> bool:
        own = listing.own
        return own is None or "prices" not in self._table[own.file].entry(own.id)

    def _hosted(self, name: Name, host: str) -> Listing | None:
        return self._listed(host, self._find(HOSTS, f"{host}/{name.bare}"))
