"""The result of `optimize`."""

from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any, Final, NamedTuple

import numpy as np
import pandas as pd

from cacheworth.accounting import Ledger, money_text
from cacheworth.analysis.compare.estimates import Spread
from cacheworth.analysis.compare.groups import Group
from cacheworth.analysis.compare.result import MONEY_FIELDS, rounded
from cacheworth.analysis.replay import Simulation
from cacheworth.model.displayed import Displayed
from cacheworth.model.errors import InputError
from cacheworth.model.files import atomic_write
from cacheworth.model.notes import Assumption, Skipped
from cacheworth.model.scenario import Scenario

NO_CACHING: Final = "no caching"
TODAY: Final = "today"
SINGLE_TTL: Final = "best single TTL"
SETTABLE: Final = "what you can set"
OPTIMIZED: Final = "optimized"
BOUND: Final = "lower bound"


class Tested(NamedTuple):
    """One policy on the later traffic. Savings are against what is done today."""

    name: str
    policy: str
    total_cost: Decimal | None
    total_cost_low: Decimal | None
    total_cost_high: Decimal | None
    saving: Decimal | None
    saving_low: Decimal | None
    saving_high: Decimal | None
    saving_share: float | None
    earlier_cost: Decimal | None
    """On the traffic that the choice was made on."""

    def summary(self) -> dict[str, Any]:
        money = {name: money_text(getattr(self, name)) for name in (*MONEY_FIELDS, "earlier_cost")}
        return self._asdict() | money


@dataclass(frozen=True)
class Choice:
    """What one group should do. Costs and savings are on the later traffic."""

    group: Group
    today: str
    cost: float
    """Of the group, today."""
    policy: str
    saving: Spread
    simpler: str | None
    """A plainer policy that was nearly as cheap on the earlier traffic."""
    fields: dict[str, Any]
    """The request fields to set, by path."""
    steps: list[str]
    """What the client must do besides."""
    settable_policy: str
    """The best that its user can choose in a ready-made client; else the same as `policy`."""
    settable_saving: Spread
    settings: dict[str, str]
    """The ready-made client's settings that give `settable_policy`."""

    @property
    def maker_saving(self) -> Spread:
        """What only the maker of a ready-made client could add."""
        return self.saving.minus(self.settable_saving)

    def summary(self) -> dict[str, Any]:
        client = self.group.client and {
            "name": self.group.client.title,
            "user": {
                "policy": self.settable_policy,
                "settings": self.settings,
                **_ranged("saving", self.settable_saving),
            },
            "maker": {"policy": self.policy, **_ranged("saving", self.maker_saving)},
        }
        return {
            "group": self.group.selector,
            "today": self.today,
            "policy": self.policy,
            **_ranged("saving", self.saving),
            "simpler": self.simpler,
            "fields": self.fields,
            "steps": self.steps,
            "client": client,
        }


@dataclass(frozen=True, repr=False)
class Optimization(Displayed):
    verdict: str
    policy: str
    """The cheapest found on the earlier traffic, as `simulate` takes it."""
    choices: list[Choice]
    tested: dict[str, Tested]
    """By name, from no caching to the lower bound."""
    against_single_ttl: Spread | None
    """What the policy saves on the later traffic against the TTL that was best there."""
    held_up: bool | None
    """It is no dearer on the later traffic than today or any single TTL; None if unsplit."""
    split_at: datetime | None
    """None if the trace is not split; the figures then are hindsight, on all of it."""
    earlier_rounds: int
    later_rounds: int
    policies_tried: int
    total_cost: Decimal | None
    """Of the whole trace under `policy`: what `simulate` gives for the saved scenario."""
    currency: str
    notes: list[str]
    assumptions: list[Assumption]
    scenario: Scenario
    """The one given, with `policy` in it."""
    simulation: Simulation = field(repr=False)

    def __repr__(self) -> str:
        return str(self)

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        return self.simulation.subject.trace.skipped

    @cached_property
    def frame(self) -> pd.DataFrame:
        """One row for each tested policy."""
        frame = pd.DataFrame(list(self.tested.values()))
        numbers = {n: frame[n].astype(np.float64).astype("Float64") for n in frame.columns[2:]}
        return frame.astype({"name": "string", "policy": "string"}).assign(**numbers)

    def ledger(self) -> Ledger:
        """The whole trace under the policy, with its pings and warm-ups as rows."""
        return self.simulation.ledger()

    def save(self, path: str | Path) -> None:
        """Write a scenario file with which `simulate` gives `total_cost` on the same trace."""
        import tomli_w

        if self.scenario.count_tokens is not None:
            raise InputError(f"{path}: a scenario file cannot hold the count_tokens function")
        settings = {"format": self.scenario.format, **self.scenario.settings()}
        if self.scenario.prices is not None:
            settings["prices"] = str(self.scenario.prices.resolve())
        try:
            text = tomli_w.dumps(settings)
        except TypeError:
            raise InputError(f"{path}: a scenario file cannot hold a key set to None") from None
        with atomic_write(path) as file:
            file.write(text.encode())

    def summary(self) -> dict[str, Any]:
        """As JSON values: money is a decimal string, and unknown is None."""
        single = self.against_single_ttl
        return {
            "verdict": self.verdict,
            "policy": self.policy,
            "total_cost": money_text(self.total_cost),
            "currency": self.currency,
            "split_at": self.split_at and self.split_at.isoformat(),
            "earlier_rounds": self.earlier_rounds,
            "later_rounds": self.later_rounds,
            "held_up": self.held_up,
            "scenarios": [row.summary() for row in self.tested.values()],
            "against_single_ttl": single and _ranged("saving", single),
            "choices": [choice.summary() for choice in self.choices],
            "policies_tried": self.policies_tried,
            "notes": self.notes,
            "assumptions": [str(assumption) for assumption in self.assumptions],
            "skipped": [skip._asdict() for skip in self.skipped],
            "config_hash": self.scenario.config_hash,
        }


def _ranged(name: str, figure: Spread) -> dict[str, str | None]:
    ends = {name: figure.value, f"{name}_low": figure.low, f"{name}_high": figure.high}
    return {key: money_text(rounded(value)) for key, value in ends.items()}
