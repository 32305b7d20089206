from pathlib import Path
from typing import Annotated

from typer import Option

from cacheworth.cli.cluster import refuse_on_cluster, run_on_cluster
from cacheworth.cli.options import (
    ASSUMING,
    OUTPUT,
    PRICING,
    READING,
    Paths,
    Scheduler,
    Shared,
    with_options,
)
from cacheworth.cli.output import emit
from cacheworth.cli.simulate import POLICY_HELP

Policies = Annotated[
    list[str] | None, Option("--policy", metavar="POLICY", help=f"Repeatable: {POLICY_HELP}")
]
Models = Annotated[
    list[str] | None,
    Option("--model", metavar="MODEL", help="Repeatable: replay on it, or name a trace's model."),
]
Report = Annotated[
    Path | None, Option(metavar="FILE.html", help="Write a self-contained page with plots.")
]


@with_options(OUTPUT, PRICING, ASSUMING, READING)
def compare(
    shared: Shared,
    paths: Paths = None,
    policy: Policies = None,
    model: Models = None,
    compact_at: Annotated[
        str | None, Option(metavar="TOKENS", help="What if history were compacted at this size?")
    ] = None,
    report: Report = None,
    scheduler: Scheduler = None,
) -> None:
    """Rank caching policies and give a verdict."""
    if scheduler:
        refuse_on_cluster(report=report, compact_at=compact_at, model=model)
        run_on_cluster(scheduler, "compare", shared, paths, policies=policy)
        return
    trace = shared.read(paths)
    from cacheworth.analysis import compare as comparing

    compaction = {"at_tokens": compact_at} if compact_at else None
    result = comparing.compare(trace, policy, model=model, compaction=compaction, **shared.settings)
    if report:
        result.report(report)
    emit(result, shared)
