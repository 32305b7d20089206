"""What the table says of one model, and where it came from."""

from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cacheworth.catalog.catalog import Catalog
from cacheworth.catalog.model import Model
from cacheworth.catalog.names import parse_name
from cacheworth.catalog.price import LABELS, RATES, Price, instant
from cacheworth.catalog.selection import current_entries
from cacheworth.model.displayed import Displayed
from cacheworth.model.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_SCHEDULE = ("hours_utc", "weekdays", "except_dates")
_COLUMNS = {
    **dict.fromkeys(("effective_from", "effective_until"), "datetime64[us, UTC]"),
    "input_tokens_above": "Int64",
    **dict.fromkeys((*LABELS, *_SCHEDULE), "string"),
    **dict.fromkeys(RATES, "Float64"),
    **dict.fromkeys(("source", "checked"), "string"),
    "applies": "boolean",
}


@dataclass(frozen=True)
class PriceSheet(Displayed):
    model: Model
    at: datetime

    @property
    def frame(self) -> "pd.DataFrame":
        """One row for each entry. `applies` is true for those in force at the date."""
        import pandas as pd

        rows = [
            price.model_dump()
            | {key: ", ".join(map(str, getattr(price, key))) or None for key in _SCHEDULE}
            | {"applies": applies}
            for price, applies in self._entries()
        ]
        return pd.DataFrame(rows, columns=list(_COLUMNS), dtype=object).astype(_COLUMNS)

    def summary(self) -> dict[str, Any]:
        """The same as JSON, with rates as decimal strings, and the model's rules."""
        model = self.model
        return {
            "model": model.id,
            **{key: getattr(model, key) for key in ("provider", "vendor", "api", "region")},
            "currency": model.currency,
            "at": self.at.isoformat(),
            "prices": [
                price.model_dump(mode="json") | {"applies": applies}
                for price, applies in self._entries()
            ],
            "cache": model.cache.model_dump(mode="json"),
            "capabilities": model.capabilities.model_dump(mode="json"),
        }

    def _entries(self) -> list[tuple[Price, bool]]:
        current = current_entries(self.model.prices, self.at.timestamp())
        return [(price, index in current) for index, price in enumerate(self.model.prices)]


def prices(
    model: str,
    *,
    prices: str | Path | None = None,
    at: date | str | None = None,
    provider: str | None = None,
) -> PriceSheet:
    """Every rate of `model`, marked if it is in force `at` a date (the table's, unless given)."""
    catalog = Catalog.load(prices)
    found = catalog.resolve(model, provider)
    if found is None:
        raise InputError(unknown_model(catalog, model, provider))
    try:
        return PriceSheet(found, instant(at or catalog.as_of))
    except ValueError as error:
        raise InputError(str(error)) from None


def unknown_model(catalog: Catalog, name: str, provider: str | None = None) -> str:
    """The message for a name that does not resolve, with the listed names nearest to it."""
    from difflib import get_close_matches

    if provider and catalog.resolve(name):
        return f"the price table lists {name!r}, but not from {provider!r}; add it with --prices"
    near = get_close_matches(parse_name(name[:200]).undated, catalog.names(), n=4)
    advice = f"did you mean {', '.join(near)}? Otherwise add" if near else "add"
    return f"unknown model {name!r}; {advice} it with --prices"
