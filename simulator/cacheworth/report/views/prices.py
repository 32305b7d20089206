"""`prices`: the rates in force, the cache's rules, the capabilities, and their sources."""

from collections.abc import Sequence
from datetime import datetime, time
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Final

from cacheworth.catalog.price import LABELS, TOKEN_RATES
from cacheworth.model.duration import format_duration
from cacheworth.model.wording import listed
from cacheworth.report.blocks import Column, Notes, Paragraph, Table, Verdict, View, facts, labels
from cacheworth.report.figures import counted

if TYPE_CHECKING:
    from cacheworth.accounting.rates import Tariff
    from cacheworth.catalog import Model, Price
    from cacheworth.catalog.price_sheet import PriceSheet
    from cacheworth.model.written import Written

RATE_TITLES: Final = {
    "input": "Input",
    "cached_input": "Cache read",
    "cache_write": "Cache write",
    "cache_write_long": "Long write",
    "output": "Output",
    "cache_storage_per_hour": "Storage /hour",
    "web_search": "1,000 searches",
}
_MECHANISMS: Final = {
    "marks": "Cache written at marks",
    "interval": "Best-effort automatic cache",
    "resource": "Explicit cache resources",
}
_PROVENANCE: Final = ("source", "checked")


def view(sheet: "PriceSheet") -> View:
    model, entries = sheet.model, in_force(sheet)
    others = len(model.prices) - len(entries)
    mechanisms = [(title, getattr(model.cache, name)) for name, title in _MECHANISMS.items()]
    rules: View = [
        facts(title, _settings(each, unknown=True)) for title, each in mechanisms if each
    ]
    elsewhen = f"Other dates have {counted(others, 'more rate set')}; see --prices-at or --json."
    return [
        Verdict(_headline(sheet, entries)),
        _rate_table("", [labels("Applies to", list(map(conditions, entries)))], entries),
        Paragraph(elsewhen if others else ""),
        *(rules or [Paragraph("Its cache rules are unknown.")]),
        facts("Capabilities", _settings(model.capabilities, unknown=False)),
        Notes("Sources", _sources(model, entries) + _source("Capabilities", [model.capabilities])),
    ]


def prices_used(tariffs: Sequence["Tariff"]) -> View:
    """The entries that priced some rounds, with their sources."""
    used = {
        (t.model.id, t.model.provider, t.price): t.model
        for t in sorted(tariffs, key=lambda t: t.model.id if t.model else "")
        if t.model and t.price
    }
    models, entries = list(used.values()), [price for _, _, price in used]
    keys = [
        labels("Model", list(map(_name, models))),
        labels("Applies to", list(map(conditions, entries))),
    ]
    currencies = " and ".join(dict.fromkeys(model.currency for model in models))
    by_source: dict[str, dict[str, None]] = {}
    for model, price in zip(models, entries, strict=True):
        for source in _sources(model, [price]):
            by_source.setdefault(source, {})[model.id] = None
    return [
        _rate_table(f"Rates applied, in {currencies} per million tokens", keys, entries),
        Notes("Sources", [f"{text}, for {listed(list(ids))}" for text, ids in by_source.items()]),
    ]


def in_force(sheet: "PriceSheet") -> list["Price"]:
    entries = zip(sheet.model.prices, sheet.summary()["prices"], strict=True)
    return [price for price, entry in entries if entry["applies"]]


def _rate_table(title: str, keys: list[Column], entries: Sequence["Price"]) -> Table:
    """A rate that no entry has gets no column."""
    columns = []
    for name, header in RATE_TITLES.items():
        rates = [getattr(price, name) for price in entries]
        if name in (TOKEN_RATES[0], TOKEN_RATES[-1]) or any(rate is not None for rate in rates):
            columns.append(Column(header, _aligned(rates)))
    return Table(title, keys + columns, keys=len(keys))


def conditions(price: "Price") -> str:
    parts = [getattr(price, label) for label in LABELS]
    if price.input_tokens_above is not None:
        parts.append(f"over {price.input_tokens_above:,} tokens")
    parts += [day[:3].title() for day in price.weekdays]
    parts += [f"{hours} UTC" for hours in price.hours_utc]
    parts += [f"except on {counted(len(price.except_dates), 'date')}"] * bool(price.except_dates)
    for word, moment in (("from", price.effective_from), ("until", price.effective_until)):
        parts.append(moment and f"{word} {_moment(moment)}")
    return ", ".join(filter(None, parts)) or "standard"


def _sources(model: "Model", entries: Sequence["Price"]) -> list[str]:
    return _source("Rates", entries) + _source("Cache rules", [model.cache])


def _headline(sheet: "PriceSheet", entries: Sequence["Price"]) -> str:
    model, name = sheet.model, _name(sheet.model)
    if not entries:
        return f"{name} has no rates in force on {_moment(sheet.at)}."
    return f"{name} on {_moment(sheet.at)}, in {model.currency} per million tokens"


def _name(model: "Model") -> str:
    where = ", ".join(filter(None, [model.provider, model.region]))
    return f"{model.id} ({where})" if where else model.id


def _moment(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d}" if moment.time() == time() else f"{moment:%Y-%m-%d %H:%M %Z}"


def _aligned(rates: list[Decimal | None]) -> list[str]:
    """Every digit of each rate, padded to the same number of places."""
    exponents = [int(rate.normalize().as_tuple().exponent) for rate in rates if rate is not None]
    places = max(2, -min(exponents, default=0))
    return ["unlisted" if rate is None else f"{rate:,.{places}f}" for rate in rates]


def _settings(rules: "Written", *, unknown: bool) -> list[tuple[str, str]]:
    """Under the names that a price file gives them."""
    return [
        (name, _setting(name, value))
        for name, value in rules
        if name not in _PROVENANCE and (unknown or value is not None)
    ]


def _setting(name: str, value: Any) -> str:
    if value is None:
        return "not stated"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return ", ".join(value) or "none"
    if name.endswith("ttl"):
        return format_duration(value)
    return value if isinstance(value, str) else f"{value:,}"


def _source(subject: str, entries: Sequence[Any]) -> list[str]:
    checked: dict[str | None, dict[str, None]] = {}
    for entry in entries:
        for name in entry.source.split("; ") if entry.source else ():
            checked.setdefault(entry.checked, {})[name] = None
    return [
        f"{subject}: {'; '.join(names)}" + (f" (checked {day})" if day else "")
        for day, names in checked.items()
    ]
