"""What a worker does with a part."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from cacheworth.accounting import Ledger
from cacheworth.analysis.cluster.shuffle import (
    unplaced,
)
from cacheworth.analysis.cluster.totals import ClusterTotals
from cacheworth.analysis.ledgers import ledger
from cacheworth.analysis.replay.parts import coupling, part_numbers, part_replay
from cacheworth.model.arrays import Ints
from cacheworth.model.errors import InputError
from cacheworth.model.notes import Skipped
from cacheworth.model.policy import PolicySet
from cacheworth.model.scenario import Scenario
from cacheworth.model.trace import Trace

_T = TypeVar("_T")


def survey(share: Trace) -> tuple[int, tuple[Skipped, ...]]:
    return len(share), share.skipped


def by_cache(scenario: Scenario, policies: list[PolicySet], trace: Trace, count: int) -> Ints:
    for policy in policies:
        if tie := coupling(trace, scenario, policy):
            raise InputError(f"a replay with {tie} cannot be divided; run it without a cluster")
    return part_numbers(trace.with_model(scenario.model), scenario, count)


def on_part(job: Callable[[Trace], _T], part: Trace) -> _T | None:
    return job(unplaced(part)) if len(part) else None


def priced(scenario: Scenario, absent_as_zero: bool, part: Trace) -> tuple[Ledger, set[str]]:
    return ledger(part, absent_as_zero=absent_as_zero, scenario=scenario), set()


def simulated(scenario: Scenario, policies: PolicySet, part: Trace) -> tuple[Ledger, set[str]]:
    run, absent = part_replay(part, scenario, policies)
    simulated = run.ledger()
    simulated.config_hash = scenario.under(policies).config_hash
    return simulated, absent


def totalled(
    job: Callable[[Trace], tuple[Ledger, set[str]]],
    by: Sequence[str],
    file: Path | None,
    part: Trace,
) -> tuple[ClusterTotals, set[str]]:
    priced, absent = job(part)
    totals = ClusterTotals.of(priced, by)
    if file is not None:
        priced.write(file)
    return totals, absent
