"""A model as one provider sells it."""

from dataclasses import dataclass, field

from cacheworth.catalog.capabilities import Capabilities
from cacheworth.catalog.labels import ANY_REGION, condition_label, enclosing_regions, tier_label
from cacheworth.catalog.price import Price
from cacheworth.catalog.rules import CacheRules
from cacheworth.catalog.selection import select_entries
from cacheworth.model.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Model:
    id: str
    provider: str | None = None
    api: str | None = None
    """Its default wire format."""
    vendor: str | None = None
    """Who made it."""
    region: str | None = None
    """Implied by the name it was resolved from."""
    service_tier: str | None = None
    """Implied by the name it was resolved from."""
    same_in_all_regions: bool = False
    """A region with no entry of its own pays the standard rates."""
    currency: str = "USD"
    prices: tuple[Price, ...] = field(default=(), repr=False)
    cache: CacheRules = field(default_factory=CacheRules, repr=False)
    capabilities: Capabilities = field(default_factory=Capabilities, repr=False)

    def select(
        self,
        prompt_tokens: Ints,
        seconds: Floats,
        *,
        service_tier: str | None = None,
        speed: str | None = None,
        region: str | None = None,
    ) -> Ints:
        """For each round the index into `prices`, `NO_PRICE` or `TIED`.

        `seconds` is since 1970 and the labels are as a log spells them. An unknown prompt size
        has no price where the size decides it.
        """
        labels = {
            "service_tier": self.service_tier or tier_label(service_tier),
            "speed": condition_label(speed),
            "region": self._priced_region(region),
        }
        return select_entries(self.prices, labels, prompt_tokens, seconds)

    def _priced_region(self, logged: str | None) -> str | None:
        # A name's routing prefix decides the price, whichever endpoint took the request.
        routed = self.region not in (None, ANY_REGION)
        region = condition_label(self.region if routed else logged or self.region)
        if region is None:
            return None
        listed = {price.region for price in self.prices}
        enclosing = enclosing_regions(region)
        standard = region == ANY_REGION or (self.same_in_all_regions and ANY_REGION in enclosing)
        return next((name for name in enclosing if name in listed), None if standard else region)
