from typing import Annotated

from typer import Option

from cacheworth.cli.options import (
    ASSUMING,
    MODEL,
    OUTPUT,
    PRICING,
    READING,
    Paths,
    Shared,
    with_options,
)
from cacheworth.cli.output import emit


@with_options(MODEL, OUTPUT, PRICING, ASSUMING, READING)
def validate(
    shared: Shared,
    paths: Paths = None,
    fit_on: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="Repeatable: fit hit rates and habits on these other logs."),
    ] = None,
) -> None:
    """Hide a log's cache counters and see how well they are predicted."""
    from cacheworth.analysis import validate as validating

    trace, others = shared.read(paths), shared.read(fit_on)
    emit(validating.validate(trace, fit_on=others, **shared.settings), shared)
