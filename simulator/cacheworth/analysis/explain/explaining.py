"""Why the cache missed, and what each cause cost."""

from typing import Any

import numpy as np

from cacheworth.accounting import Ledger, Pricer
from cacheworth.analysis.compare.contest import with_known_output
from cacheworth.analysis.compare.sharing import hidden_sharing
from cacheworth.analysis.explain.attribution import Attribution
from cacheworth.analysis.explain.bills import Bill, Ideal
from cacheworth.analysis.explain.causes import Changes
from cacheworth.analysis.explain.counted import CountedChanges
from cacheworth.analysis.explain.edits import BlockChanges
from cacheworth.analysis.explain.fixes import Fixer
from cacheworth.analysis.explain.misses import Misses
from cacheworth.analysis.explain.result import Explanation
from cacheworth.analysis.inputs import ScenarioLike, scenario_of, trace_of
from cacheworth.analysis.ledgers import scenario_policy
from cacheworth.analysis.replay import Caches, Simulation, Subject
from cacheworth.model.arrays import UNKNOWN, Bools, Ints
from cacheworth.model.errors import InputError
from cacheworth.model.notes import Assumption
from cacheworth.model.policy import Policy, PolicySet
from cacheworth.model.trace import Trace


def explain(
    trace: Any = None,
    policy: str | Policy | PolicySet | None = None,
    *,
    quote: bool = False,
    scenario: ScenarioLike = None,
    **settings: Any,
) -> Explanation:
    """Split the gap between a bill and an ideal cache into causes. `settings` are scenario keys.

    The bill is the policy's replay; without one, the recorded bill if the trace has cache
    counters, else the replay of what it does today. `quote` allows short excerpts of prompts.
    """
    chosen = scenario_of(scenario, **settings)
    asked = PolicySet.parse(policy) if policy is not None else scenario_policy(chosen)
    subject = Subject(with_known_output(trace_of(trace, chosen)), chosen)
    if not len(subject):
        raise InputError("no round gives the size of its prompt, so there is nothing to explain")
    run = Simulation(Caches(subject), asked or "as-recorded")
    recorded = asked is None and _has_own_bill(subject)
    if recorded:
        billed, notes = _with_misses_as_zero(subject)
        pricer, origin = Pricer(billed, subject.terms), None
        billed = pricer.trace
    else:
        pricer, billed, origin, notes = run.pricer, run.rows.labelled(), run.rows.origin, []
    bill = Bill.of(subject, pricer, billed, origin)
    changes, edits = Changes.none(len(subject)), None
    if len(subject.counted.rounds):
        counted = CountedChanges(subject, changes)
        counted.record()
        notes += counted.assumptions()
    if len(subject.blocks.rounds):
        edits = BlockChanges(subject, quote)
        edits.record(changes)
    ledger = pricer.ledger(billed, [*notes, *run.assumptions(), *subject.assumptions()])
    ideal = Ideal(run.caches, changes)
    attribution = Attribution(run, bill, ideal, changes)
    priced = attribution.priced
    left_out = _left_out(ledger, origin, priced)
    if not priced[subject.rows].any():
        raise InputError(f"no round can be priced: {next(iter(left_out))}")

    overdue = attribution.mechanics.expired_by
    misses = Misses(subject, attribution.entries, changes, overdue, quote)
    causes = misses.ranked()
    repeats = subject.counted.inference.grew.any() or (subject.recorded.read > 0).any()
    as_sent = ideal.policy_total[priced]
    return Explanation(
        policy=None if recorded else str(run.policy),
        causes=causes,
        fixes=Fixer(run, priced).fixes(causes, edits),
        total_cost=bill.total.total(priced),
        ideal_cost=ideal.total.total(priced),
        gap=(bill.total - ideal.total).total(priced),
        ideal_policy_cost=as_sent.total() if as_sent.known.all() else None,
        currency=pricer.currency,
        rounds=len(subject.trace),
        left_out=left_out,
        caveats=[] if repeats else hidden_sharing(subject, priced),
        assumptions=list(ledger.assumptions),
        skipped=subject.trace.skipped,
        config_hash=chosen.config_hash,
        _misses=misses.frame,
    )


def _has_own_bill(subject: Subject) -> bool:
    counted = bool((subject.all_usage.cached_input_tokens != UNKNOWN).any())
    return counted and not subject.moved and subject.scenario.output_tokens is None


def _with_misses_as_zero(subject: Subject) -> tuple[Trace, list[Assumption]]:
    """Some APIs omit a count of 0. To leave those rounds out would hide every miss."""
    trace = subject.trace
    absent = np.zeros(len(trace), np.bool_)
    absent[subject.rows] = subject.recorded.read == 0
    absent &= trace.counts("cached_input_tokens") == UNKNOWN
    if not absent.any():
        return trace, []
    value = f"0 on {absent.sum():,} rounds"
    note = Assumption("absent cached counts", value, "the same model's hits are reported")
    filled = trace.column("cached_input_tokens").mask(absent, 0)
    return trace.assign(cached_input_tokens=filled), [note]


def _left_out(ledger: Ledger, origin: Ints | None, priced: Bools) -> dict[str, int]:
    if priced.all():
        return {}
    reasons = ledger.column("unknown_reason").astype("string")
    if origin is not None:
        reasons = reasons.groupby(origin).first()
    counts = (
        reasons[~priced].fillna("the price lacks a rate that an ideal cache needs").value_counts()
    )
    return {str(reason): int(rounds) for reason, rounds in counts.items()}
