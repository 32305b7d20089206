"""Divides a long trace of counts into parts whose replays do not depend on one another."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Final

import numpy as np
import pandas as pd

from cacheworth.accounting import Ledger, Pricer
from cacheworth.analysis.inputs import terms_of
from cacheworth.analysis.replay.caches import Caches
from cacheworth.analysis.replay.routes import recorded_routes, target_route
from cacheworth.analysis.replay.schedule import refuse_groups, unmatched_groups
from cacheworth.analysis.replay.simulation import Simulation
from cacheworth.analysis.replay.subject import Subject
from cacheworth.model.adjustments import AdjustmentLog
from cacheworth.model.arrays import Ints, members, release_memory
from cacheworth.model.notes import Assumption
from cacheworth.model.policy import PolicySet
from cacheworth.model.progress import tracked
from cacheworth.model.scenario import Scenario
from cacheworth.model.trace import Trace
from cacheworth.model.wording import listed

PART_ROUNDS: Final = 500_000
"""A replay holds several times what its trace does, so a longer one goes in parts of this size."""
_BULKY: Final = ("request_id", "timestamp", "conversation", "source_line")
"""Columns that a replay leaves as they are, unless it adds rows."""


def coupling(trace: Trace, scenario: Scenario, policies: PolicySet) -> str | None:
    """What ties the trace's scopes together in this replay, if anything does."""
    asked = [policy for _, policy in policies.groups]
    unsized = scenario.shared_prefix_tokens is None
    ties = {
        "request bodies or segments": trace.prompts is not None or trace.bodies is not None,
        "rounds without timestamps": not trace.holds("timestamp").all(),
        "drawn hits": scenario.draw,
        "compaction": scenario.compaction is not None,
        "an explicit policy": any(policy.kind == "explicit" for policy in asked),
        "a scoped policy without --shared-prefix-tokens": unsized
        and any(policy.sets_system_apart for policy in asked),
    }
    return next((name for name, holds in ties.items() if holds), None)


def part_numbers(trace: Trace, scenario: Scenario, count: int) -> Ints:
    """Each round's part, the same whichever other rounds are with it. A best-effort cache's hit
    rates are fitted over all its scopes, so those stay together."""
    catalog = terms_of(scenario).catalog
    route_of, routes = recorded_routes(trace, catalog)
    target = scenario.model and target_route(catalog, scenario.model).cache.interval
    divisible = np.array([not (target or route.cache.interval) for route in routes], np.bool_)
    scope_of, scopes = trace.labels("scope")
    keys = _hashes([route.cache_key for route in routes])[route_of]
    keys += _hashes([*scopes, ""])[scope_of] * divisible[route_of]
    return np.asarray(keys % np.uint64(count), np.int64)


def narrowed(policies: PolicySet, subject: Subject) -> tuple[PolicySet, set[str]]:
    """The policy without the groups that a part lacks, and their names."""
    absent = unmatched_groups(subject, policies)
    return PolicySet(tuple(group for group in policies.groups if group[0] not in absent)), absent


def part_replay(
    part: Trace, scenario: Scenario, policies: PolicySet
) -> tuple[Simulation, set[str]]:
    """A part's replay, and the names of the policy's groups that it lacks."""
    subject = Subject(part, scenario)
    own, absent = narrowed(policies, subject)
    return Simulation(Caches(subject), own), absent


def merged_assumptions(notes: Iterable[Assumption]) -> list[Assumption]:
    """Each assumption once, with its values in the parts."""
    values: dict[Assumption, dict[str, None]] = {}
    for note in notes:
        values.setdefault(note._replace(value=""), {})[note.value] = None
    return [note._replace(value=_in_parts(list(found))) for note, found in values.items()]


def simulate_in_parts(trace: Trace, scenario: Scenario, policies: PolicySet) -> Ledger:
    """The ledger that one replay of the whole trace would give."""
    numbers = part_numbers(trace, scenario, -(-len(trace) // PART_ROUNDS))
    # The largest go first, while there are few results to hold beside them.
    parts = sorted((rows for _, rows in members(numbers)), key=len, reverse=True)
    del numbers
    release_memory()
    adds_rows = any(policy.sends_upkeep for _, policy in policies.groups)
    carried = trace.frame.filter([] if adds_rows else _BULKY)
    traces, origins, absent, log = [], [], [], AdjustmentLog()
    for rows in tracked(parts, "Replaying"):
        replayed, origin, lacking = _replayed(trace.take(rows), scenario, policies, log)
        traces.append(replace(replayed, frame=replayed.frame.drop(columns=carried.columns)))
        origins.append(rows if origin is None else rows[origin])
        absent.append(lacking)
    refuse_groups(policies, set.intersection(*absent))
    notes = merged_assumptions(note for each in traces for note in each.assumptions)
    order = np.argsort(np.concatenate(origins), kind="stable")
    del parts, origins
    frame = _interleaved(traces, order).assign(**{name: carried[name] for name in carried.columns})
    whole = Trace(frame, skipped=trace.skipped, assumptions=tuple(notes))
    ledger = Pricer(whole, terms_of(scenario, creation_billed=scenario.creation_billed)).ledger()
    ledger.config_hash = scenario.under(policies).config_hash
    return ledger


def _replayed(
    part: Trace, scenario: Scenario, policies: PolicySet, log: AdjustmentLog
) -> tuple[Trace, Ints | None, set[str]]:
    run, absent = part_replay(part, scenario, policies)
    run.report(log)
    rows = run.rows.labelled()
    notes = (*rows.assumptions, *run.assumptions())
    return replace(rows, assumptions=notes), run.rows.origin, absent


def _interleaved(traces: list[Trace], order: Ints) -> pd.DataFrame:
    """Joins a column at a time, emptying `traces`, so that no row is ever held three times."""
    columns = {}
    for name in dict.fromkeys(name for trace in traces for name in trace.frame.columns):
        pieces = [Trace(trace.column(name).to_frame()) for trace in traces]
        traces[:] = [Trace(trace.frame.drop(columns=name, errors="ignore")) for trace in traces]
        joined = Trace.concat(pieces).frame[name].array
        del pieces
        columns[name] = joined.take(order)
        release_memory()
    return pd.DataFrame(columns, copy=False)


def _hashes(names: list[str]) -> np.ndarray:
    return pd.util.hash_array(np.array(names, object))


def _in_parts(values: list[str]) -> str:
    return values[0] if len(values) == 1 else "by part, " + listed([f'"{v}"' for v in values])
