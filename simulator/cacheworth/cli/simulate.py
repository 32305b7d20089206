import sys
from typing import Annotated

from typer import Exit, Option

from cacheworth.cli.cluster import refuse_on_cluster, run_on_cluster
from cacheworth.cli.ledger import By, Metrics, by_keys, emit_ledger
from cacheworth.cli.options import (
    ASSUMING,
    MODEL,
    OUTPUT,
    PRICING,
    READING,
    Paths,
    Scheduler,
    Shared,
    with_options,
)
from cacheworth.cli.output import CHECK_FAILED

POLICY_HELP = (
    "none, default, as-recorded, ideal, a TTL (5m, 1h, short, long), scopes (system+tools:5m) "
    "or explicit:10m."
)


@with_options(MODEL, OUTPUT, PRICING, ASSUMING, READING)
def simulate(
    shared: Shared,
    paths: Paths = None,
    policy: Annotated[str | None, Option("--policy", metavar="POLICY", help=POLICY_HELP)] = None,
    by: By = None,
    draw: Annotated[
        bool | None, Option("--draw", help="Draw best-effort hits instead of expecting them.")
    ] = None,
    metrics: Metrics = None,
    scheduler: Scheduler = None,
) -> None:
    """Replay a trace under one policy."""
    from cacheworth.model.policy import PolicySet

    policies = PolicySet.parse(policy) if policy is not None else None
    if scheduler:
        refuse_on_cluster(metrics=metrics, draw=draw)
        run_on_cluster(scheduler, "simulate", shared, paths, policy=policies, by=by_keys(by))
        return
    trace = shared.read(paths)
    from cacheworth.analysis import ledgers

    simulated = ledgers.simulate(trace, policies, draw=draw, **shared.settings)
    emit_ledger(simulated, shared, by, metrics)
    errors = simulated.trace.column("error_code").value_counts()
    for code, rounds in errors.items():
        print(f"{code}: {rounds:,} of {len(simulated):,} attempts", file=sys.stderr)
    if len(errors):
        raise Exit(CHECK_FAILED)
