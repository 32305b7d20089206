"""What policies cost on the rounds that can be priced, and how far each assumption moves that."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Final, NamedTuple

import numpy as np

from cacheworth.analysis.replay import Caches, Doubt, Simulation
from cacheworth.analysis.replay.beliefs import Uncertain
from cacheworth.model.arrays import Bools, Floats, Ints, sums_by
from cacheworth.model.notes import Assumption

COMPONENTS: Final = {
    "input": "estimated_input_cost",
    "read": "estimated_cached_input_cost",
    "write": "estimated_cache_write_cost",
    "storage": "estimated_cache_storage_cost",
    "creation": "estimated_cache_creation_cost",
    "output": "estimated_output_cost",
    "tools": "estimated_tool_cost",
}


class Spread(NamedTuple):
    """A figure, and how much it changes under each doubt."""

    value: float
    shifts: dict[Doubt, float]

    def minus(self, other: "Spread") -> "Spread":
        doubts = dict.fromkeys([*self.shifts, *other.shifts])
        shifts = {d: self.shifts.get(d, 0.0) - other.shifts.get(d, 0.0) for d in doubts}
        return Spread(self.value - other.value, shifts)

    def falls(self) -> dict[Uncertain, float]:
        """The most that each assumption can take off."""
        falls: dict[Uncertain, float] = {}
        for doubt, shift in self.shifts.items():
            falls[doubt.about] = max(falls.get(doubt.about, 0.0), -shift)
        return falls

    @property
    def low(self) -> float:
        """With every assumption at its lowering end at once."""
        return self.value - sum(self.falls().values())

    @property
    def high(self) -> float:
        return -Spread(0.0, {}).minus(self).low


@dataclass(frozen=True)
class Estimate:
    policy: str
    total: Decimal | None
    """Exact; None if the policy leaves one of the compared rounds unpriced."""
    components: dict[str, Decimal]
    by_group: Floats
    shifts: dict[Doubt, Floats]
    read_share: float | None
    adjustments: dict[str, int]
    assumptions: list[Assumption]
    unknown_reason: str | None
    """Why there is no total."""

    def reach(self) -> tuple[Floats, Floats]:
        """How far below and above its cost each group's range goes."""
        down, up = np.zeros((2, len(self.by_group)))
        for about in {doubt.about for doubt in self.shifts}:
            shifts = [shift for doubt, shift in self.shifts.items() if doubt.about == about]
            down -= np.min(shifts, axis=0, initial=0)
            up += np.max(shifts, axis=0, initial=0)
        return down, up

    def cost(self, group: int | None = None) -> Spread:
        part = slice(None) if group is None else slice(group, group + 1)
        shifts = {doubt: float(shift[part].sum()) for doubt, shift in self.shifts.items()}
        return Spread(float(self.by_group[part].sum()), shifts)


class Estimator:
    """Prices policies on the trace's `compared` rounds, in groups numbered by `group_of`."""

    def __init__(self, caches: Caches, compared: Bools, group_of: Ints, groups: int) -> None:
        self.caches, self.compared = caches, compared
        self._group_of, self._groups = group_of, groups
        self.doubts = caches.doubts()

    def estimate(
        self, policy: str, simulation: Simulation | None = None, *, ranged: bool = True
    ) -> Estimate:
        run = simulation or Simulation(self.caches, policy)
        origin = run.rows.origin
        rows = self.compared if origin is None else self.compared[origin]
        total, central = run.costs["total_cost"], self.by_group(run)
        shifts = {
            doubt: self.by_group(run.doubting(doubt)) - central
            for doubt in self.doubts
            if ranged and run.depends_on(doubt)
        }
        if run.assumes_creation_charge:
            charge = self.by_group(run, "estimated_cache_creation_cost")
            shifts[Doubt(Uncertain.CREATION, True)] = -charge
        usage = run.rows.trace.usage
        sent, read = (np.maximum(counts[rows], 0).sum() for counts in usage[:2])
        reason = None
        if (unknown := rows & ~total.known).any():
            reason = str(run.ledger().column("unknown_reason").iloc[int(unknown.argmax())])
        return Estimate(
            policy=policy,
            total=None if reason else total.total(rows),
            components={name: run.costs[column].total(rows) for name, column in COMPONENTS.items()},
            by_group=central,
            shifts=shifts,
            read_share=float(read / sent) if sent else None,
            adjustments=run.adjustment_counts(),
            assumptions=run.assumptions(),
            unknown_reason=reason,
        )

    def by_group(self, run: Simulation, column: str = "total_cost") -> Floats:
        costs = run.per_round(np.nan_to_num(run.costs[column].floats)) * self.compared
        return sums_by(self._group_of, costs, self._groups)
