"""Replays a trace blind and sets the prediction beside what the provider reported."""

from typing import Any, Final

import numpy as np
import pandas as pd

from cacheworth.accounting import Amounts, Costs, Ledger, Pricer
from cacheworth.analysis.compare.caveats import with_absent_reads_as_misses
from cacheworth.analysis.compare.estimates import Estimator
from cacheworth.analysis.inputs import ScenarioLike, scenario_of, terms_of, trace_of
from cacheworth.analysis.replay import Caches, Simulation, Subject
from cacheworth.analysis.validate.calibration import calibrated
from cacheworth.analysis.validate.hiding import hidden
from cacheworth.analysis.validate.result import Validation
from cacheworth.model.arrays import UNKNOWN, Bools
from cacheworth.model.errors import InputError
from cacheworth.model.trace import Trace, nullable

_INPUT_COSTS: Final = (
    "estimated_input_cost",
    "estimated_cached_input_cost",
    "estimated_cache_write_cost",
)


def validate(
    trace: Any, *, fit_on: Any = None, scenario: ScenarioLike = None, **settings: Any
) -> Validation:
    """Predict a log's cache counters without seeing them. `settings` are scenario keys.

    Hit rates and clients' habits are the bundled ones, or are fitted on the trace `fit_on`, less
    any conversation that is being scored.
    """
    chosen = scenario_of(scenario, **settings)
    given = trace_of(trace, chosen).with_model(chosen.model)
    chosen = chosen.model_copy(update={"model": None, "compaction": None, "response_cache": None})
    known = None
    if fit_on is not None:
        others = _without(trace_of(fit_on, chosen), given)
        known = calibrated(Subject(others, chosen))
    seen = Subject(given, chosen, known)
    run = Simulation(Caches(Subject(hidden(seen), chosen, known)), "as-recorded")

    # A provider that leaves out zeros has missed; dropping those rounds would flatter the score.
    bill = Pricer(with_absent_reads_as_misses(given), terms_of(chosen)).ledger()
    reported, predicted = _input_cost(bill.costs), _input_cost(run.costs)
    scored = reported.known & predicted.known & _has_counters(seen)
    if not scored.any():
        why = "".join(f" ({reason})" for reason in list(bill.unknown_reasons)[:1])
        raise InputError(f"nothing to validate: no priced round reports cache counters{why}")
    rows = np.flatnonzero(scored)
    frame = _rounds(bill, run.rows.trace, reported, predicted).take(rows).reset_index(drop=True)
    return Validation(
        frame=frame,
        files=_files(run, scored, reported, predicted),
        reported=reported[rows],
        predicted=predicted[rows],
        currency=bill.currency,
        unscored_rounds=int((~scored).sum()),
        assumptions=list(dict.fromkeys([*bill.assumptions, *run.assumptions()])),
        skipped=given.skipped,
        config_hash=chosen.config_hash,
    )


def _without(trace: Trace, scored: Trace) -> Trace:
    shared = np.zeros(len(trace), np.bool_)
    for name in ("conversation", "request_id", "source_file"):
        shared |= trace.column(name).isin(scored.column(name).dropna().unique()).to_numpy()
    if shared.all():
        raise InputError("nothing to fit on: every conversation there is also being scored")
    return trace.take(np.flatnonzero(~shared))


def _has_counters(seen: Subject) -> Bools:
    trace, reports = seen.trace, np.zeros(len(seen.trace), np.bool_)
    counted = seen.all_usage.cached_input_tokens[seen.rows] != UNKNOWN
    reports[seen.rows] = counted | (seen.recorded.read != UNKNOWN)
    on_resource = trace.holds("cache_resource")
    return reports & ~on_resource & trace.column("passes").isna().to_numpy(np.bool_)


def _input_cost(costs: Costs) -> Amounts:
    first, *others = (costs[name] for name in _INPUT_COSTS)
    return sum(others, first)


def _rounds(bill: Ledger, replayed: Trace, reported: Amounts, predicted: Amounts) -> pd.DataFrame:
    names = ("request_id", "source", "timestamp", "provider", "model", "input_tokens")
    columns: dict[str, Any] = {name: bill.column(name) for name in names}
    for side, trace, cost in (
        ("reported", bill.trace, reported),
        ("predicted", replayed, predicted),
    ):
        columns[f"{side}_read"] = nullable(np.maximum(trace.counts("cached_input_tokens"), 0))
        columns[f"{side}_write"] = trace.column("cache_created_tokens")
        columns[f"{side}_cost"] = pd.array(cost.floats, "Float64")
    return pd.DataFrame(columns)


def _files(run: Simulation, scored: Bools, reported: Amounts, predicted: Amounts) -> pd.DataFrame:
    codes, names = run.subject.trace.labels("source_file")
    file_of, count = codes + 1, len(names) + 1
    estimate = Estimator(run.caches, scored, file_of, count).estimate("as-recorded", run)
    true, central = (
        np.bincount(file_of[scored], cost.floats[scored], count) for cost in (reported, predicted)
    )
    down, up = estimate.reach()
    frame = pd.DataFrame(
        {
            "file": pd.array([None, *names], "string"),
            "rounds": np.bincount(file_of[scored], minlength=count),
            "reported_cost": true,
            "predicted_cost": central,
            "low": central - down,
            "high": central + up,
            "error": np.divide(central, true, out=np.full(count, np.nan), where=true > 0) - 1,
            "within_range": (true >= (central - down) * (1 - 1e-9))
            & (true <= (central + up) * (1 + 1e-9)),
        }
    )
    figures = dict.fromkeys(frame.select_dtypes(np.float64), "Float64")
    return frame[frame["rounds"] > 0].reset_index(drop=True).astype(figures)
