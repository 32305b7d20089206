"""`sweep`: each policy's cost at each value, or the cheapest policy at each pair of values."""

from typing import TYPE_CHECKING, Final

from cacheworth.analysis.sweep.bench import TODAY
from cacheworth.report.blocks import Column, Notes, Table, Verdict, View, labels
from cacheworth.report.figures import UNKNOWN, Money
from cacheworth.report.views.remarks import assumed, capped, skipped_input

if TYPE_CHECKING:
    from cacheworth.analysis.sweep import Sweep

_MOST_CROSSINGS: Final = 12


def view(result: "Sweep") -> View:
    is_map = len(result.parameters) > 1
    return [
        Verdict(result.verdict),
        *([_map(result), _break_evens(result)] if is_map else [_curves(result)]),
        *skipped_input(result.skipped),
        assumed(result.assumptions),
    ]


def values_of(result: "Sweep", parameter: int) -> list[float]:
    return sorted({sample.values[parameter] for sample in result.samples})


def policy_label(result: "Sweep", policy: str) -> str:
    """Without its remark, `as-recorded` would read as another name for `today`."""
    compacts = any(parameter.key.startswith("compaction.") for parameter in result.parameters)
    return policy + ", compacted" * (compacts and policy != TODAY)


def leaders(result: "Sweep") -> dict[tuple[float, ...], str]:
    """The cheapest policy at each point where a cost is known."""
    return {s.values: s.policy for s in result.samples if s.cheapest and s.total_cost is not None}


def _curves(result: "Sweep") -> Table:
    (parameter,), values, cheapest = result.parameters, values_of(result, 0), leaders(result)
    cost = {(sample.values[0], sample.policy): sample.total_cost for sample in result.samples}
    money = Money(result.currency, cost.values())
    names = {policy: policy_label(result, policy) for policy in result.policies}
    columns = [
        Column(parameter.name, list(map(parameter.shown, values))),
        labels("Cheapest", [names.get(cheapest.get((v,), ""), UNKNOWN) for v in values]),
        *(Column(name, [money(cost[v, policy]) for v in values]) for policy, name in names.items()),
    ]
    return Table("Cost under each policy", columns)


def _map(result: "Sweep") -> Table:
    (down, across), values, cheapest = result.parameters, values_of(result, 0), leaders(result)
    columns = [
        Column(down.name, list(map(down.shown, values))),
        *(
            Column(across.shown(other), [cheapest.get((v, other), UNKNOWN) for v in values])
            for other in values_of(result, 1)
        ),
    ]
    return Table(f"The cheapest policy, with {across.name} across", columns)


def _break_evens(result: "Sweep") -> Notes:
    """Of a map; the verdict gives those of curves."""
    first, second = result.parameters
    lines = [
        f"With {second.name} {second.shown(crossing.at or 0)}: {crossing.below} below "
        f"{first.shown(crossing.value)}, {crossing.above} from there"
        for crossing in result.crossings
    ]
    return Notes(f"Break-evens in {first.name}", capped(lines, _MOST_CROSSINGS))
