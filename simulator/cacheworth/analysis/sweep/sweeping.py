"""Replays policies over a grid of values."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise, product
from typing import Any, Final

from cacheworth.analysis.compare.caveats import unpriced
from cacheworth.analysis.compare.contest import Contest
from cacheworth.analysis.compare.estimates import Estimate
from cacheworth.analysis.compare.result import Figures
from cacheworth.analysis.compare.sharing import hidden_sharing
from cacheworth.analysis.inputs import ScenarioLike, scenario_of, trace_of
from cacheworth.analysis.ledgers import scenario_policy
from cacheworth.analysis.sweep import verdict
from cacheworth.analysis.sweep.bench import TODAY, Bench
from cacheworth.analysis.sweep.crossings import Costs, cheapest, crossings
from cacheworth.analysis.sweep.parameters import COMPACT_AT, Parameter, Point, parameter_named
from cacheworth.analysis.sweep.result import Crossing, Sample, Sweep
from cacheworth.analysis.synth import planned
from cacheworth.model.errors import InputError
from cacheworth.model.notes import Assumption
from cacheworth.model.policy import PolicySet
from cacheworth.model.progress import tracked
from cacheworth.model.scenario import Scenario
from cacheworth.model.workload import Arriving, Conversing
from cacheworth.workloads.conversations import START
from cacheworth.workloads.kinds import usual_count

MOST_POINTS: Final = 2_500
REQUESTS: Final = 10_000
"""In a sweep of the rate. A break-even is then within about 2% of its long-run value."""

Values = str | Iterable[Any] | None


def sweep(
    trace: Any = None,
    parameter: str | Sequence[str] | Mapping[str, Values] | None = None,
    values: Values = None,
    policies: str | Sequence[str] | None = None,
    *,
    policy: str | Sequence[str] | None = None,
    kind: str | None = None,
    scenario: ScenarioLike = None,
    **settings: Any,
) -> Sweep:
    """Cost each policy at each of a parameter's `values`. Two parameters give a map.

    `settings` are scenario keys. Without a trace they may also be workload keys, as in `synth`.
    """
    generated = trace is None
    if not generated and kind is not None:
        raise InputError("give a trace or a kind of workload, not both")
    base = planned(kind, scenario, **settings) if generated else scenario_of(scenario, **settings)
    asked = [
        t.strip() for p in (policies, policy) for t in ([p] if isinstance(p, str) else p or ())
    ]
    axes = _axes(parameter, values)
    parameters = [parameter_named(name, asked, base, generated) for name in axes]
    if len({each.key for each in parameters}) < len(parameters):
        raise InputError("both parameters set the same thing; in a policy, name each as in {ttl}")
    base, notes = _comparable(base, parameters)
    run = _Run(Bench(None if generated else trace_of(trace, base)), base, parameters)
    grids = [run.grid(each, axes[each.name]) for each in parameters]
    if math.prod(map(len, grids)) > MOST_POINTS:
        raise InputError(f"a map has at most {MOST_POINTS:,} points")
    return run.over(grids, asked, notes)


class _Run:
    def __init__(self, bench: Bench, base: Scenario, parameters: list[Parameter]) -> None:
        self._bench, self._base, self._parameters = bench, base, parameters

    def grid(self, parameter: Parameter, values: Values) -> list[float]:
        if values is None and parameter.key == COMPACT_AT:
            longest = self._bench.contests(Point(self._base))[0].subject.tokens.max(initial=8)
            values = f"{float(f'{longest / 8:.2g}')}..{float(f'{longest / 8:.2g}') * 8}:13"
        values = parameter.usual_values if values is None else values
        if values is None:
            raise InputError(f"give values for {parameter.name}, such as 1,2,5 or 1..100")
        try:
            return parameter.unit.grid(values)
        except InputError as error:
            raise InputError(f"{parameter.name}: {error}") from None

    def over(self, grids: list[list[float]], asked: list[str], notes: list[Assumption]) -> Sweep:
        parameters, bench = self._parameters, self._bench
        points = {values: self._point(values) for values in product(*grids)}
        first = next(iter(points.values()))
        opening, closing = bench.coverage(first).sentences(None, None, "")
        today = bench.contests(first)[0]
        policies = self._policies(first, asked)
        wanted = list(dict.fromkeys([*policies, TODAY, "none"]))
        grid = {
            values: bench.estimates(points[values], wanted, ranged=True)
            for values in tracked(points, "Sweeping")
        }
        opening += unpriced(each[policy] for each in grid.values() for policy in policies)
        samples = [s for values, each in grid.items() for s in _samples(values, each, policies)]
        found = list(self._crossings(grid, grids, policies))
        best = _best(samples) if all(each.is_choice for each in parameters) else None
        currency = today.subject.pricer.currency
        sentences = [verdict.advice(parameters, best, grid, currency)] if best else []
        if best and best.policy != "as-recorded" and points[best.values].scenario.compaction:
            whole = bench.estimates(_uncompacted(points[best.values]), [best.policy], ranged=False)
            sentences.append(verdict.uncompacted(best, whole[best.policy], currency))
        if found or not best:
            sentences.append(verdict.leaders(parameters, samples, found))
        sentences += verdict.doubt(samples, grid, policies)
        if "shared_prefix_tokens" not in {each.key for each in parameters} and not any(
            sample.read_share for sample in samples
        ):
            sentences += hidden_sharing(today.subject, today.priced)
        return Sweep(
            verdict=" ".join([*opening, *sentences, *closing]),
            parameters=parameters,
            policies=policies,
            samples=samples,
            crossings=found,
            best=best,
            currency=currency,
            assumptions=notes + self._assumptions(first, grid[next(iter(grid))]),
            skipped=today.subject.trace.skipped,
            scenario=self._base,
        )

    def _point(self, values: Sequence[float]) -> Point:
        point = Point(self._base)
        # A compaction's size has to be there before any other key of its table.
        pairs = zip(self._parameters, values, strict=True)
        for parameter, value in sorted(pairs, key=lambda pair: pair[0].key != COMPACT_AT):
            point = parameter.set(point, value)
        return point

    def _policies(self, point: Point, asked: list[str]) -> list[str]:
        today, contest = self._bench.contests(point)
        keys = {parameter.key for parameter in self._parameters}
        # Traffic that shows no caching of its own has none to keep while it is compacted.
        shown = contest.today == "as-recorded"
        own = scenario_policy(point.scenario if shown else _uncompacted(point).scenario)
        if asked:
            policies = asked
        elif any(key.startswith("context_cache.") for key in keys):
            policies = ["explicit"]
        elif point.scenario.policies or own:
            policies = list(point.scenario.policies) or [str(own)]
        elif point.ttls:
            policies = [key.removesuffix("_ttl") for key, _ in point.ttls]
        else:
            policies = _stock_policies(contest)
        if point.ttls and not any(route.cache.marks for route in contest.subject.routes):
            raise InputError("these models take no TTL; sweep implicit_ttl for a best-effort cache")
        for policy in policies:
            if policy != TODAY:
                PolicySet.parse(point.policy(policy))
        needs_rival = len(policies) == 1 or (today is not contest and not asked)
        return list(dict.fromkeys([TODAY] * needs_rival + policies))

    def _crossings(
        self, grid: verdict.Grid, grids: list[list[float]], policies: list[str]
    ) -> Iterator[Crossing]:
        for rest in tracked(list(product(*grids[1:])), "Finding break-evens"):
            line = [(value, _costs(grid[value, *rest], policies)) for value in grids[0]]
            for low, high in pairwise(line):
                costs_at = partial(self._costs_at, rest)
                for found in crossings(costs_at, self._parameters[0].unit, low, high):
                    yield Crossing(*found, *rest)

    def _costs_at(self, rest: tuple[float, ...], value: float, policies: list[str]) -> Costs:
        point = self._point((value, *rest))
        return _costs(self._bench.estimates(point, policies, ranged=False), policies)

    def _assumptions(self, point: Point, estimates: Mapping[str, Estimate]) -> list[Assumption]:
        contest = self._bench.contests(point)[1]
        run = contest.baseline_run
        notes = [
            *contest.subject.trace.assumptions,
            *(note for name in estimates if name != TODAY for note in estimates[name].assumptions),
            *run.pricer.ledger(run.rows.trace).assumptions,
        ]
        swept = {parameter.key for parameter in self._parameters}
        return [note for note in dict.fromkeys(notes) if _key_of(note) not in swept]


def _axes(
    parameter: str | Sequence[str] | Mapping[str, Values] | None, values: Any
) -> dict[str, Values]:
    if isinstance(parameter, str):
        return {parameter: values}
    if isinstance(parameter, Mapping):
        axes = dict(parameter)
    else:
        names = list(parameter or ())
        lists = [None] * len(names) if values is None else list(values)
        axes = dict(zip(names, lists, strict=True)) if len(lists) == len(names) else {}
    if not 1 <= len(axes) <= 2:
        raise InputError("a sweep takes one or two parameters, each with its values")
    return axes


def _comparable(base: Scenario, parameters: list[Parameter]) -> tuple[Scenario, list[Assumption]]:
    """Every rate gets the same draws and prices, so that only the rate tells points apart."""
    if not any(parameter.key == "rate" for parameter in parameters):
        return base, []
    workloads, notes = list(base.workloads), []
    # In a mix, equal counts at different rates would not run side by side.
    only = workloads[0] if len(workloads) == 1 else None
    if isinstance(only, Arriving) and only.count is None and only.duration is None:
        count = usual_count(only) if isinstance(only, Conversing) else REQUESTS
        workloads = [only.model_copy(update={"count": count})]
        value, source = f"{count:,} arrivals at every rate", "so that points share their draws"
        notes.append(Assumption("length", value, source, "the workload's count"))
    fixed = {"workloads": tuple(workloads), "prices_at": base.prices_at or START.date()}
    return base.model_copy(update=fixed), notes


def _uncompacted(point: Point) -> Point:
    return point._replace(scenario=point.scenario.model_copy(update={"compaction": None}))


def _stock_policies(contest: Contest) -> list[str]:
    """Those that can be chosen. Among equals the first is named, so the vaguest comes last."""
    policies = contest.stock_policies()
    if not any(group.can_switch_off for group in contest.groups):
        policies.remove("none")
    elif not any(route.caches_unasked for route in contest.subject.routes):
        policies = [policy for policy in policies if policy != "default"]
    return sorted(policies, key=lambda policy: policy == "as-recorded")


def _costs(estimates: Mapping[str, Estimate], policies: list[str]) -> Costs:
    totals = {policy: estimates[policy].total for policy in policies}
    return {policy: math.inf if total is None else float(total) for policy, total in totals.items()}


def _samples(
    values: tuple[float, ...], estimates: Mapping[str, Estimate], policies: list[str]
) -> Iterator[Sample]:
    now, none, leader = estimates[TODAY], estimates["none"], cheapest(_costs(estimates, policies))
    for policy in policies:
        each = estimates[policy]
        total = each.total
        yield Sample(
            values,
            policy,
            policy == leader,
            *Figures.of(total, each.cost(), now.total, now.cost()),
            relative_cost=float(total / none.total) if total is not None and none.total else None,
            read_share=each.read_share,
        )


def _best(samples: list[Sample]) -> Sample | None:
    priced = [
        sample for sample in samples if sample.total_cost is not None and sample.policy != TODAY
    ]
    return min(priced, key=lambda sample: sample.total_cost or 0, default=None)


def _key_of(note: Assumption) -> str:
    """The key that overrides an assumption. One that is swept is not assumed."""
    return (note.override or "").rpartition(" ")[2].removeprefix("--").replace("-", "_")
