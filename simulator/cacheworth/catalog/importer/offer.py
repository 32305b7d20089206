"""What one source says of one model, in the table's terms."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from cacheworth.catalog.expansion import plain_decimal
from cacheworth.catalog.price import LABELS, RATES

Values = dict[str, Any]

_NOT_TEXT = re.compile(
    r"embed|tts|whisper|audio|realtime|image|transcri|moderation|voice|sonic|live|ocr|lyria"
    r"|banana|^ft:|\.ft-"
)
_PLAIN_NAME = re.compile(r"[\w.:@/~-]+", re.ASCII)


@dataclass
class Offer:
    name: str
    source: str
    prices: list[Values]
    aliases: list[str] = field(default_factory=list)
    multipliers: list[Values] = field(default_factory=list)
    capabilities: Values = field(default_factory=dict)

    @property
    def standard(self) -> list[Values]:
        """The rates for a short prompt with no tier or region, oldest first."""
        dated = {*RATES, "effective_from", "effective_until"}
        return [price for price in self.prices if price.keys() <= dated]

    @property
    def standard_service(self) -> list[Values]:
        """The entries of every period and prompt size that name no tier, speed or region."""
        return [dict(price) for price in self.prices if price.keys().isdisjoint(LABELS)]

    @property
    def latest_rates(self) -> Values:
        return {key: value for key, value in self.standard[-1].items() if key in RATES}

    @property
    def usable(self) -> bool:
        """A text model with a price; sources write 0 both for free and for unknown."""
        priced = any(price.get("input") for price in self.standard)
        return priced and is_plain(self.name) and not _NOT_TEXT.search(self.name)

    def agrees_with(self, other: "Offer") -> bool:
        """The two have had the same input and output rates, if perhaps at different times."""
        return any(
            (ours.get("input"), ours.get("output")) == (theirs.get("input"), theirs.get("output"))
            for ours in self.standard
            for theirs in other.standard
        )

    def add_variant(self, label: Values, rates: Values, standard: Values) -> None:
        """State a tier or region as a multiple of the standard rates or, failing that, in full."""
        stated = [*self.multipliers, *self.prices]
        if not rates.get("input") or any(label.items() <= entry.items() for entry in stated):
            return
        factor = plain_decimal(round(rates["input"] / standard["input"], 3))
        if all(
            rates.get(k, standard.get(k, 0)) == standard.get(k, 0) * factor
            for k in ("input", "output")
        ):
            read = standard.get("cached_input")
            unscaled = factor != 1 and read and rates.get("cached_input") == read
            exception = {"cached_input_factor": 1} if unscaled else {}
            self.multipliers.append(label | {"factor": factor} | exception)
        elif not any("input_tokens_above" in price for price in self.prices):
            since = {k: v for k, v in self.standard[-1].items() if k == "effective_from"}
            self.prices.append(since | label | rates)


def is_plain(name: str) -> bool:
    return _PLAIN_NAME.fullmatch(name) is not None


def rate(value: object, scale: int = 1) -> Decimal:
    """A source's number, without the noise of its binary fraction."""
    return plain_decimal(round(Decimal(str(value)) * scale, 9))
