"""A user's price file."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Final

from pydantic import AfterValidator, BeforeValidator, Field

from cacheworth.catalog.capabilities import Capabilities
from cacheworth.catalog.expansion import with_multipliers
from cacheworth.catalog.labels import provider_name
from cacheworth.catalog.model import Model
from cacheworth.catalog.price import RATES, Multiplier, Price
from cacheworth.catalog.rules import CacheRules
from cacheworth.model.errors import InputError
from cacheworth.model.written import Written, read_toml

FORMAT: Final = 1
MAX_ENTRIES: Final = 1000
MAX_MULTIPLIERS: Final = 20


def _currency(text: str) -> str:
    code = text.strip().upper()
    if not (len(code) == 3 and code.isascii() and code.isalpha()):
        raise ValueError(f"{text!r} is not a three-letter currency code such as USD")
    return code


def _entries(value: object) -> object:
    """`[models.x.prices]`, with one pair of brackets, is a list of one."""
    return [value] if isinstance(value, Mapping) else value


class _Header(Written):
    format: int = Field(default=FORMAT, ge=1)
    currency: Annotated[str, AfterValidator(_currency)] = "USD"
    models: dict[str, dict[str, Any]] = Field(default_factory=dict)


class OwnModel(Written):
    """What a user's file says of one model."""

    aliases: tuple[str, ...] = ()
    provider: Annotated[str | None, AfterValidator(provider_name)] = None
    api: str | None = None
    vendor: str | None = None
    prices: Annotated[list[Price], BeforeValidator(_entries)] = Field([], max_length=MAX_ENTRIES)
    multipliers: list[Multiplier] = Field([], max_length=MAX_MULTIPLIERS)
    cache: CacheRules | None = None
    capabilities: Capabilities | None = None

    def over(self, base: Model, path: str, currency: str) -> Model:
        """`base` with everything that this entry states in place of its own."""
        stated = self.capabilities.model_dump(exclude_unset=True) if self.capabilities else {}
        model = replace(
            base,
            provider=base.provider or self.provider,
            api=self.api or base.api,
            vendor=self.vendor or base.vendor,
            cache=self.cache or base.cache,
            capabilities=base.capabilities.model_copy(update=stated),
        )
        if "prices" not in self.model_fields_set and (self.cache or self.capabilities):
            return model
        prices = [p.model_copy(update={"source": p.source or path}) for p in self.prices]
        prices = with_multipliers(prices, self.multipliers)
        return replace(model, currency=currency, prices=tuple(prices))


def read_price_file(path: str | Path) -> tuple[str, dict[str, OwnModel]]:
    """The file's currency and its models, by name."""
    values = read_toml(path)
    if not values:
        raise InputError(f"{path}: the price file is empty")
    version = values.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise InputError(f"{path}: format {version} needs a newer cacheworth; this reads {FORMAT}")
    header = _Header.validated(values, str(path))
    models = {
        name: _own_model(entry, f'{path}: model "{name}"') for name, entry in header.models.items()
    }
    return header.currency, models


def _own_model(entry: dict[str, Any], where: str) -> OwnModel:
    for key in entry:
        if key in RATES:
            raise InputError(f'{where}: {key}: rates belong under [[models."NAME".prices]]')
        if key[:1].isdigit():
            raise InputError(f'{where}: {key}: a name with a dot needs quotes: [models."gpt-4.1"]')
    if "multipliers" in entry and "prices" not in entry:
        raise InputError(f"{where}: multipliers: there are no prices to multiply")
    return OwnModel.validated(entry, where)
