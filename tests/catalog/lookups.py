"""One round's rates, for tests."""

from datetime import UTC, datetime
from decimal import Decimal

import numpy as np

from cacheworth.catalog import Catalog

CATALOG = Catalog.load()


def index(model, tokens=1000, at="2027-01-02", **labels):
    seconds = datetime.fromisoformat(at).replace(tzinfo=UTC).timestamp()
    return int(model.select(np.array([tokens]), np.array([seconds]), **labels)[0])


def entry(name, provider=None, catalog=CATALOG, **conditions):
    """The entry that applies, or None."""
    model = catalog.resolve(name, provider)
    chosen = index(model, **conditions)
    return model.prices[chosen] if chosen >= 0 else None


def rates(name, provider=None, **conditions):
    price = entry(name, provider, **conditions)
    return price and [price.input, price.cached_input, price.output]


def decimals(text, times="1"):
    return [Decimal(figure) * Decimal(times) for figure in text.split()]
