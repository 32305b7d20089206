"""The price table: from a model's name to its rates, cache rules and capabilities."""

from cacheworth.catalog.capabilities import Capabilities
from cacheworth.catalog.catalog import Catalog
from cacheworth.catalog.model import Model
from cacheworth.catalog.price import Price
from cacheworth.catalog.price_sheet import PriceSheet, prices
from cacheworth.catalog.rules import CacheRules
from cacheworth.catalog.selection import NO_PRICE, TIED

__all__ = [
    "NO_PRICE",
    "TIED",
    "CacheRules",
    "Capabilities",
    "Catalog",
    "Model",
    "Price",
    "PriceSheet",
    "prices",
]
