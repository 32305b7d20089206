"""What can be swept, and how a value changes the question."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from difflib import get_close_matches
from functools import partial
from typing import Any, Final, NamedTuple, get_args

from pydantic import BaseModel

from cacheworth.analysis.sweep.units import Unit
from cacheworth.analysis.synth import KINDS, planned, with_keys
from cacheworth.catalog import Model, Price
from cacheworth.catalog.price import RATES
from cacheworth.model.duration import parse_duration
from cacheworth.model.errors import InputError
from cacheworth.model.scenario import Scenario
from cacheworth.model.workload import parse_rate

COMPACT_AT: Final = "compaction.at_tokens"
MULTIPLES: Final = {
    "write_premium": "cache_write",
    "long_write_premium": "cache_write_long",
    "read_multiple": "cached_input",
}
"""Rates given as a multiple of the input rate."""
LONGEST_TTL: Final = 365 * 86400
_TTLS: Final = ("short_ttl", "long_ttl")
_ALIASES: Final = {
    "compact_at": COMPACT_AT,
    "compaction": COMPACT_AT,
    "storage_rate": "cache_storage_per_hour",
    "ttl": "short_ttl",
}
_USUAL_VALUES: Final = {
    "rate": "0.1/h..1000/h",
    "prefix_tokens": "250..128k:10",
    "width": "1..128:8",
    "write_premium": "1..3",
    "long_write_premium": "1..5",
    "read_multiple": "0..1:11",
    "short_ttl": "1m,2m,5m,10m,15m,30m",
}

Changes = tuple[tuple[str, float], ...]


class Point(NamedTuple):
    """One setting of the parameters."""

    scenario: Scenario
    blanks: tuple[tuple[str, str], ...] = ()
    """What to put for each `{}` in a policy."""
    rates: Changes = ()
    ttls: Changes = ()

    def policy(self, template: str) -> str:
        for blank, text in self.blanks:
            template = template.replace(blank, text)
        return template


@dataclass(frozen=True)
class Parameter:
    name: str
    unit: Unit
    key: str
    set: Callable[[Point, float], Point]
    is_choice: bool = False
    """Its cheapest value is advice, since the user picks it and the traffic stays the same."""

    @property
    def usual_values(self) -> str | None:
        return _USUAL_VALUES.get(self.key)

    def shown(self, value: float) -> str:
        return self.unit.shown(value)


def parameter_named(
    name: str, policies: list[str], scenario: Scenario, generated: bool
) -> Parameter:
    """`generated` says that the traffic comes from the scenario's workloads."""
    spelled = name.strip().lower().replace("-", "_")
    named, bare = (any(blank in text for text in policies) for blank in (f"{{{name}}}", "{}"))
    known = (
        None if named or (bare and spelled == "ttl") else _known(name, spelled, scenario, generated)
    )
    if known:
        return known
    if not (named or bare):
        raise InputError(_why_unknown(name, spelled))
    blank = f"{{{name}}}" if named else "{}"
    counts = any(re.search(f"block-?{re.escape(blank)}", text) for text in policies)
    unit = Unit.COUNT if counts else Unit.SECONDS
    return Parameter(name, unit, blank, partial(_fill, blank, unit), is_choice=True)


def _known(name: str, spelled: str, scenario: Scenario, generated: bool) -> Parameter | None:
    key = _ALIASES.get(spelled, spelled)
    if key in RATES or key in MULTIPLES:
        return Parameter(name, Unit.NUMBER, key, partial(_set_rate, key))
    if key in _TTLS:
        return Parameter(name, Unit.SECONDS, key, partial(_set_ttl, key))
    workload_keys, scenario_keys = _workload_keys(), dict(_numeric_keys(Scenario))
    app, _, own = key.rpartition(".")
    apps = {workload.app.lower() for workload in scenario.workloads}
    if generated and own in workload_keys and app in ("", *apps):
        unit = workload_keys[own]
        return Parameter(name, unit, own, partial(_set_workload, app, own, unit))
    if key in scenario_keys:
        unit = scenario_keys[key]
        return Parameter(name, unit, key, partial(_set_scenario, key, unit), is_choice="." in key)
    return None


def _why_unknown(name: str, spelled: str) -> str:
    if spelled in _workload_keys():
        return f"{name} describes synthetic traffic, so sweep it without a trace"
    keys = [
        *_ALIASES,
        *RATES,
        *MULTIPLES,
        *_TTLS,
        *dict(_numeric_keys(Scenario)),
        *_workload_keys(),
    ]
    close = get_close_matches(spelled, keys, 1)
    hint = f"did you mean {close[0]}?" if close else "for a number in a policy, write {} there"
    return f"{name!r} is not a numeric parameter; {hint}"


def _workload_keys() -> dict[str, Unit]:
    return {key: unit for kind in KINDS.values() for key, unit in _numeric_keys(kind)}


def changed(rates: Changes, ttls: Changes, model: Model) -> Model:
    """A model under hypothetical rates and lifetimes."""
    prices, cache = model.prices, model.cache
    for key, value in sorted(rates, key=lambda change: change[0] in MULTIPLES):
        prices = tuple(_repriced(price, key, Decimal(f"{value:.12g}")) for price in prices)
    if ttls and cache.marks:
        marks = cache.marks.model_copy(update={key: round(value) for key, value in ttls})
        if marks.long_ttl is not None and marks.long_ttl <= marks.short_ttl:
            marks = marks.model_copy(update={"long_ttl": None})
        cache = cache.model_copy(update={"marks": marks})
    return replace(model, prices=prices, cache=cache)


def _repriced(price: Price, key: str, value: Decimal) -> Price:
    if key not in MULTIPLES:
        return price.model_copy(update={key: value})
    rate = None if price.input is None else price.input * value
    return price.model_copy(update={MULTIPLES[key]: rate})


def _fill(blank: str, unit: Unit, point: Point, value: float) -> Point:
    text = unit.written(value) if unit == Unit.COUNT else f"{value:.3f}s"
    return point._replace(blanks=(*point.blanks, (blank, text)))


def _set_rate(key: str, point: Point, value: float) -> Point:
    Price.validated({MULTIPLES.get(key, key): f"{value:.12g}"}, key)
    return point._replace(rates=(*point.rates, (key, value)))


def _set_ttl(key: str, point: Point, value: float) -> Point:
    if not 1 <= value <= LONGEST_TTL:
        raise InputError(f"{key}: a TTL is at least 1s and at most a year")
    return point._replace(ttls=(*point.ttls, (key, value)))


def _set_workload(app: str, key: str, unit: Unit, point: Point, value: float) -> Point:
    keys, scenario = {key: unit.written(value)}, point.scenario
    if not app:
        return point._replace(scenario=planned(None, scenario, **keys))
    workloads = [with_keys(w, keys) if w.app.lower() == app else w for w in scenario.workloads]
    if not any(key in type(w).model_fields for w in workloads if w.app.lower() == app):
        raise InputError(f"the workload {app} has no {key}")
    return point._replace(scenario=scenario.model_copy(update={"workloads": tuple(workloads)}))


def _set_scenario(key: str, unit: Unit, point: Point, value: float) -> Point:
    table, _, own = key.rpartition(".")
    setting: dict[str, Any] = {own: unit.written(value)}
    if table:
        held = getattr(point.scenario, table)
        setting = {table: (held.model_dump(exclude_unset=True) if held else {}) | setting}
    return point._replace(scenario=Scenario.load(point.scenario, **setting))


def _numeric_keys(table: type[BaseModel]) -> Iterator[tuple[str, Unit]]:
    """Each key that takes a number, with a dot after the table that it is in."""
    for name, field in table.model_fields.items():
        parts = list(_parts(field.annotation, *field.metadata))
        parsers = [getattr(part, "func", None) for part in parts]
        inner = [p for p in parts if isinstance(p, type) and issubclass(p, BaseModel)]
        if len(inner) == 1 and table is Scenario and name != "options":
            yield from ((f"{name}.{key}", unit) for key, unit in _numeric_keys(inner[0]))
        elif field.exclude or inner:
            continue
        elif parse_duration in parsers:
            yield name, Unit.SECONDS
        elif parse_rate in parsers:
            yield name, Unit.PER_HOUR
        elif int in parts or float in parts or Decimal in parts:
            yield name, Unit.COUNT if int in parts else Unit.NUMBER


def _parts(*annotations: Any) -> Iterator[Any]:
    for annotation in annotations:
        yield annotation
        yield from _parts(*get_args(annotation))
