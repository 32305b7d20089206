from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from cacheworth.cli.cluster import refuse_on_cluster, run_on_cluster
from cacheworth.cli.options import (
    MODEL,
    OUTPUT,
    PRICING,
    READING,
    AbsentAsZero,
    Paths,
    Scheduler,
    Shared,
    with_options,
)
from cacheworth.cli.output import emit

if TYPE_CHECKING:
    from cacheworth.accounting import Ledger

By = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="Totals by day, model, conversation or any other column."),
]
Metrics = Annotated[
    Path | None, Option(metavar="FILE", help="Write the totals in Prometheus's text format.")
]


@with_options(MODEL, OUTPUT, PRICING, READING)
def ledger(
    shared: Shared,
    paths: Paths = None,
    by: By = None,
    absent_as_zero: AbsentAsZero = False,
    metrics: Metrics = None,
    scheduler: Scheduler = None,
) -> None:
    """Price what a log recorded."""
    if scheduler:
        refuse_on_cluster(metrics=metrics)
        own = {"by": by_keys(by), "absent_as_zero": absent_as_zero}
        run_on_cluster(scheduler, "ledger", shared, paths, **own)
        return
    trace = shared.read(paths, replays=False)
    from cacheworth.analysis import ledgers

    priced = ledgers.ledger(trace, absent_as_zero=absent_as_zero, **shared.settings)
    emit_ledger(priced, shared, by, metrics)


def by_keys(by: By) -> list[str]:
    return [name.strip() for names in by or () for name in names.split(",")]


def emit_ledger(priced: "Ledger", shared: Shared, by: By, metrics: Metrics) -> None:
    if keys := by_keys(by):
        priced.grouped(keys)  # A bad key is refused before any file is written.
    if metrics:
        from cacheworth.model.files import atomic_write

        with atomic_write(metrics) as file:
            file.write(priced.metrics().encode())
    emit(priced, shared, by=keys or None)
