"""Parallel calls behind one prefix: uncached, cold, warmed and pre-warmed."""

import math
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, Final, NamedTuple

import numpy as np
import pandas as pd

from cacheworth.accounting import Ledger, money_text
from cacheworth.analysis.inputs import ScenarioLike, scenario_of, terms_of
from cacheworth.analysis.replay import Caches, Simulation, Subject
from cacheworth.model.displayed import Displayed
from cacheworth.model.duration import format_duration
from cacheworth.model.errors import InputError
from cacheworth.model.notes import Assumption
from cacheworth.model.scenario import Scenario
from cacheworth.model.wording import amount, percent
from cacheworth.model.workload import Fanout
from cacheworth.workloads import generate

NAMES: Final = ("none", "cold", "warmed", "prewarmed")
_ADVICE: Final = {
    "cold": "Send all the calls at once with caching on",
    "warmed": "Send one call first and release the rest",
    "prewarmed": "Send a warm-up call first, then all the calls",
}


class Way(NamedTuple):
    """One way of sending the fan-out. Savings are against no caching."""

    name: str
    prefix_multiple: Decimal
    """What the shared prefix costs over all calls, in multiples of its plain price."""
    prefix_saving_share: float
    total_cost: Decimal
    saving: Decimal
    saving_share: float
    added_latency_seconds: float
    break_even_width: int | None
    """The narrowest fan-out on which it beats no caching, if any does."""
    ledger: Ledger

    def summary(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in self._fields[:-1]}
        texts = {name: money_text(v) for name, v in figures.items() if isinstance(v, Decimal)}
        statuses = self.ledger.column("cache_status").value_counts()
        adjustments = self.ledger.column("adjustments").value_counts()
        return (figures | texts) | {
            "cache_status": {str(k): int(n) for k, n in statuses.items() if n},
            "adjustments": {str(k): int(n) for k, n in adjustments.items() if n},
        }


@dataclass(frozen=True, repr=False)
class FanoutResult(Displayed):
    verdict: str
    scenarios: list[Way]
    workload: Fanout
    currency: str
    assumptions: list[Assumption]
    config_hash: str

    def __repr__(self) -> str:
        return str(self)

    def ledger(self, name: str) -> Ledger:
        if name not in NAMES:
            raise InputError(f"no scenario is called {name!r}; there are {', '.join(NAMES)}")
        return self.scenarios[NAMES.index(name)].ledger

    @cached_property
    def frame(self) -> pd.DataFrame:
        frame = pd.DataFrame([way[:-1] for way in self.scenarios], columns=list(Way._fields[:-1]))
        figures = frame.drop(columns="name").astype(np.float64).astype("Float64")
        return frame.assign(**figures).astype({"name": "string", "break_even_width": "Int64"})

    def summary(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "scenarios": [way.summary() for way in self.scenarios],
            "break_even_width": self.scenarios[NAMES.index("warmed")].break_even_width,
            "currency": self.currency,
            "assumptions": [str(assumption) for assumption in self.assumptions],
            "config_hash": self.config_hash,
        }


def fanout(
    model: str | None = None,
    prefix_tokens: int | None = None,
    width: int | None = None,
    *,
    suffix_tokens: int = 0,
    output_tokens: int = 0,
    turns: int = 1,
    ttl: str = "short",
    release: str = "first-token",
    scenario: ScenarioLike = None,
    **settings: Any,
) -> FanoutResult:
    """Price `width` parallel branches of `turns` calls. `settings` are scenario keys.

    `warmed` releases the other branches at the first one's first token, or at its completion.
    """
    chosen = scenario_of(scenario, model=model, **settings)
    if chosen.model is None or prefix_tokens is None or width is None:
        raise InputError("a fan-out needs --model, --prefix-tokens and --width")
    if release not in ("first-token", "completion"):
        raise InputError(f"release is first-token or completion, not {release!r}")
    if prefix_tokens == 0:
        raise InputError("a fan-out needs a prefix of at least one token")
    sizes = {"prefix_tokens": prefix_tokens, "suffix_tokens": suffix_tokens, "width": width}
    sizes |= {"output_tokens": output_tokens, "turns": turns}
    timing = chosen.model_dump(include={"first_token_seconds"}, exclude_none=True)
    sender = _Sender(chosen, Fanout.validated(sizes | timing, "bad option"), ttl, release)
    ways = [sender.way(name) for name in NAMES]
    notes = [note for way in ways for note in way.ledger.assumptions]
    currency = ways[0].ledger.currency
    described = chosen.model_copy(update={"workloads": (sender.workload,), "policy": sender.policy})
    return FanoutResult(
        _verdict(ways, sender, currency),
        ways,
        sender.workload,
        currency,
        list(dict.fromkeys(notes)),
        described.config_hash,
    )


class _Sender:
    def __init__(self, scenario: Scenario, workload: Fanout, ttl: str, release: str) -> None:
        self.scenario, self.workload = scenario, workload
        self.waits_for_completion = release == "completion"
        # History is worth writing only if a later turn reads it.
        self.policy = f"system:{ttl}" if workload.turns == 1 else f"system+conversation:{ttl}"
        self._subjects: dict[tuple[str, int], Caches] = {}

    def run(self, name: str, width: int) -> Simulation:
        warmed = "completed" if self.waits_for_completion else "warmed"
        release = warmed if name == "warmed" else "cold"
        if (release, width) not in self._subjects:
            workload = self.workload.model_copy(update={"release": release, "width": width})
            trace = generate([workload], self.scenario.seed, self.scenario.model)
            # Traffic that does not exist yet is priced at today's rates.
            today = self.scenario.prices_at or terms_of(self.scenario).catalog.as_of
            dated = self.scenario.model_copy(update={"prices_at": today})
            self._subjects[release, width] = Caches(Subject(trace, dated))
        policy = {"none": "none", "prewarmed": f"{self.policy},prewarm"}.get(name, self.policy)
        return Simulation(self._subjects[release, width], policy)

    def way(self, name: str) -> Way:
        width = self.workload.width
        run, plain = self.run(name, width), self.run("none", width)
        total, uncached = _total(run), _total(plain)
        multiple = self._prefix_multiple(run)
        starts, at_once = (each.traffic.rounds.start for each in (run, plain))
        return Way(
            name,
            prefix_multiple=multiple,
            prefix_saving_share=1 - float(multiple) / (width * self.workload.turns),
            total_cost=total,
            saving=uncached - total,
            saving_share=float(1 - total / uncached) if uncached else 0.0,
            added_latency_seconds=round(float(np.ptp(starts) - np.ptp(at_once)), 3),
            break_even_width=None if name == "none" else self._break_even(name),
            ledger=run.ledger(),
        )

    def _prefix_multiple(self, run: Simulation) -> Decimal:
        prefix, usage = self.workload.prefix_size, run.rows.trace.usage
        read = np.clip(usage.cached_input_tokens, 0, prefix)
        written = np.clip(usage.cache_created_tokens, 0, prefix - read)
        long = np.clip(usage.cache_created_long_tokens, 0, written)
        parts = {"cached_input": read, "cache_write": written - long, "cache_write_long": long}
        parts["input"] = prefix - read - written
        plain = run.pricer.rates("input")
        if not plain.all():
            return Decimal(len(plain))
        rates = {name: run.pricer.rates(name) / plain for name in parts}
        tokens = sum(float(np.nan_to_num(rates[name], nan=1) @ parts[name]) for name in parts)
        return Decimal(f"{tokens / prefix:.9f}".rstrip("0"))

    def _break_even(self, name: str) -> int | None:
        """From two branches on, each one more changes the saving by the same amount."""
        one, two, three = (
            _total(self.run("none", n)) - _total(self.run(name, n)) for n in (1, 2, 3)
        )
        if one > 0 or two > 0:
            return 1 if one > 0 else 2
        return 3 + math.floor(-two / (three - two)) if three > two else None


def _total(run: Simulation) -> Decimal:
    costs = run.costs["total_cost"]
    if not costs.known.all():
        reason = next(iter(run.ledger().unknown_reasons))
        raise InputError(f"a fan-out on {run.subject.scenario.model} cannot be priced: {reason}")
    return costs.total()


def _verdict(ways: list[Way], sender: _Sender, currency: str) -> str:
    cold, warmed = ways[1], ways[2]
    best = min(ways, key=lambda way: way.total_cost)
    if (cold.ledger.column("cache_status") == "below_minimum").all():
        route = sender.run("none", 1).subject.routes[0]
        return (
            f"Nothing is cached: the prefix is below the model's minimum of "
            f"{route.usual_minimum(sender.scenario):,} tokens, so every way costs "
            f"{amount(best.total_cost, currency)}."
        )
    if (cold.ledger.column("cache_status") == "disabled").all():
        return (
            f"Nothing is cached: the price table has no cache for {sender.scenario.model}, so "
            f"every way costs {amount(best.total_cost, currency)}."
        )
    if best.name == "none":
        text = "Do not cache this fan-out: nothing is read often enough to repay its write."
    else:
        wait = format_duration(best.added_latency_seconds)
        text = (
            f"{_ADVICE[best.name]}: that saves {percent(best.prefix_saving_share)} on the prefix "
            f"and {amount(best.saving, currency)} ({percent(best.saving_share)}) on the whole "
            f"bill, adds {wait} of latency, and pays from a width of {best.break_even_width}."
        )
    if cold.saving < 0:
        text += f" Sent cold, caching loses {amount(-cold.saving, currency)}."
    if sender.waits_for_completion and warmed.saving <= cold.saving < 0 < sender.workload.width - 1:
        text += " The first response outlasts the TTL, so waiting for it to finish gains nothing."
    return text
