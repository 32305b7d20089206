"""A sweep in plain words."""

from collections import Counter
from collections.abc import Mapping
from typing import Final

from cacheworth.analysis.compare.advice import WORTH_CHANGING
from cacheworth.analysis.compare.estimates import Estimate
from cacheworth.analysis.compare.verdict import policy_name, saved
from cacheworth.analysis.sweep.bench import TODAY
from cacheworth.analysis.sweep.parameters import COMPACT_AT, Parameter
from cacheworth.analysis.sweep.result import Crossing, Sample
from cacheworth.model.wording import amount, listed

Grid = Mapping[tuple[float, ...], Mapping[str, Estimate]]
MOST_CROSSINGS: Final = 4


def leaders(parameters: list[Parameter], samples: list[Sample], crossings: list[Crossing]) -> str:
    """Which policy is cheapest where."""
    first, winners = parameters[0], [sample for sample in samples if sample.cheapest]
    counts = Counter(_name(sample.policy, parameters) for sample in winners)
    if len(counts) == 1:
        return f"There is no break-even in this range: {next(iter(counts))} is cheapest throughout."
    if len(parameters) > 1 or len(crossings) > MOST_CROSSINGS:
        shares = [f"{name} at {count}" for name, count in counts.most_common()]
        return f"Of the {len(winners)} points, the cheapest is {listed(shares, len(shares))}."
    spans = [
        f"{_name(crossings[0].below, parameters)} below {first.shown(crossings[0].value)}",
        *(f"{_name(each.above, parameters)} from {first.shown(each.value)}" for each in crossings),
    ]
    return f"By {first.name}, the cheapest is {listed(spans, len(spans))}."


def advice(parameters: list[Parameter], best: Sample, grid: Grid, currency: str) -> str:
    now, cost = (grid[best.values][policy].cost() for policy in (TODAY, best.policy))
    saving = now.minus(cost)
    if saving.value <= WORTH_CHANGING * now.value:
        return "Keep things as they are: no value tried saves enough against today."
    pairs = list(zip(parameters, best.values, strict=True))
    values = " and ".join(f"{each.name} = {each.shown(value)}" for each, value in pairs)
    name = _name(best.policy, parameters)
    for parameter, value in pairs:
        if parameter.key.startswith("{"):
            name = name.replace(parameter.key, parameter.shown(value))
    text = (
        f"Of the values tried, {values} is best: {name} then saves "
        f"{saved(saving, now.value, currency)} against today."
    )
    for place, (parameter, value) in enumerate(pairs):
        tried = [point[place] for point in grid]
        if value in (min(tried), max(tried)):
            text += f" That is an end of the range of {parameter.name}, so look beyond it."
    if any(parameter.key == COMPACT_AT for parameter in parameters):
        text += " This takes it that a summary loses nothing that the work needs."
    return text


def uncompacted(best: Sample, whole: Estimate, currency: str) -> str:
    """Keeps what compaction saves apart from what the change of policy does."""
    costs = (amount(cost, currency) for cost in (best.total_cost, whole.total))
    return "That policy costs {} with compaction and {} without.".format(*costs)


def doubt(samples: list[Sample], grid: Grid, policies: list[str]) -> list[str]:
    """A warning, if an assumption's range can put another policy ahead."""
    deciders: Counter[str] = Counter()
    for sample in (sample for sample in samples if sample.cheapest):
        known = grid[sample.values]
        costs = {p: known[p].cost() for p in policies if known[p].total is not None}
        if sample.policy not in costs:
            continue
        lead = min((c.minus(costs[sample.policy]) for c in costs.values()), key=lambda s: s.low)
        if lead.low < -WORTH_CHANGING * costs[sample.policy].value and (falls := lead.falls()):
            deciders[max(falls, key=lambda about: falls[about])] += 1
    return [
        f"At {deciders.total()} of the {len(grid)} points it is too close to call; "
        f'the assumption "{decider}" decides.'
        for decider, _ in deciders.most_common(1)
    ]


def _name(policy: str, parameters: list[Parameter]) -> str:
    if policy == TODAY:
        return "today's setup"
    if any(parameter.key == COMPACT_AT for parameter in parameters):
        return "compacting" + f" with {policy_name(policy)}" * (policy != "as-recorded")
    return f"the {policy} TTL" if policy in ("short", "long") else policy_name(policy)
