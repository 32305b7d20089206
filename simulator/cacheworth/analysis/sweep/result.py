"""The result of `sweep`."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cacheworth.accounting import money_text
from cacheworth.analysis.compare.result import MONEY_FIELDS
from cacheworth.analysis.sweep.parameters import Parameter
from cacheworth.model.displayed import Displayed
from cacheworth.model.notes import Assumption, Skipped
from cacheworth.model.scenario import Scenario


class Sample(NamedTuple):
    """One policy at one point. Savings are against today's setup at that point."""

    values: tuple[float, ...]
    """One for each parameter: durations in seconds, and rates per hour."""
    policy: str
    cheapest: bool
    total_cost: Decimal | None
    total_cost_low: Decimal | None
    total_cost_high: Decimal | None
    saving: Decimal | None
    saving_low: Decimal | None
    saving_high: Decimal | None
    saving_share: float | None
    relative_cost: float | None
    """As a multiple of the cost with no caching, which compares points with different traffic."""
    read_share: float | None


class Crossing(NamedTuple):
    """A value of the first parameter at which the cheapest policy changes."""

    value: float
    below: str
    above: str
    at: float | None = None
    """The value of the second parameter, if there is one."""


@dataclass(frozen=True, repr=False)
class Sweep(Displayed):
    verdict: str
    parameters: list[Parameter]
    policies: list[str]
    samples: list[Sample]
    crossings: list[Crossing]
    best: Sample | None
    """The cheapest sample, where the parameters are settings that one can choose."""
    currency: str
    assumptions: list[Assumption]
    skipped: tuple[Skipped, ...]
    scenario: Scenario

    def __repr__(self) -> str:
        return str(self)

    @property
    def break_even(self) -> float | None:
        """The lowest value at which the cheapest policy changes; None if none does, or in a map."""
        return self.crossings[0].value if self.crossings and len(self.parameters) == 1 else None

    @cached_property
    def frame(self) -> pd.DataFrame:
        """One row for each point and policy, with a column for each parameter."""
        frame = pd.DataFrame(map(self._named, self.samples))
        numbers = frame.columns.drop(["policy", "cheapest"])
        return frame.astype({"policy": "string", "cheapest": "boolean"}).assign(
            **{name: frame[name].astype(np.float64).astype("Float64") for name in numbers}
        )

    def summary(self) -> dict[str, Any]:
        """As JSON values: money is a decimal string, and unknown is None."""
        return {
            "verdict": self.verdict,
            "parameters": [{"name": each.name, "unit": each.unit} for each in self.parameters],
            "break_even": self.break_even,
            "crossings": [crossing._asdict() for crossing in self.crossings],
            "best": self.best and self._summary(self.best),
            "points": [self._summary(sample) for sample in self.samples],
            "currency": self.currency,
            "assumptions": [str(assumption) for assumption in self.assumptions],
            "skipped": [skip._asdict() for skip in self.skipped],
            "config_hash": self.scenario.config_hash,
        }

    def _named(self, sample: Sample) -> dict[str, Any]:
        fields = sample._asdict()
        names = [parameter.name for parameter in self.parameters]
        return dict(zip(names, fields.pop("values"), strict=True)) | fields

    def _summary(self, sample: Sample) -> dict[str, Any]:
        return self._named(sample) | {n: money_text(getattr(sample, n)) for n in MONEY_FIELDS}
