from typing import Annotated

from typer import Exit, Option

from cacheworth.cli.diff import ledger_or_log
from cacheworth.cli.explain import Quote
from cacheworth.cli.options import (
    MODEL,
    OUTPUT,
    PRICING,
    READING,
    AbsentAsZero,
    Paths,
    Shared,
    with_options,
)
from cacheworth.cli.output import CHECK_FAILED, emit


@with_options(MODEL, OUTPUT, PRICING, READING)
def check(
    shared: Shared,
    paths: Paths = None,
    max_cost: Annotated[
        str | None, Option(metavar="AMOUNT", help="The total cost is at most this.")
    ] = None,
    min_hit_rate: Annotated[
        str | None, Option(metavar="SHARE", help="This share of input is read from a cache.")
    ] = None,
    stable_prefix: Annotated[
        bool, Option("--stable-prefix", help="No prompt changes before reusable content.")
    ] = False,
    no_dropped: Annotated[
        bool, Option("--no-dropped", help="No option or cache mark went without effect.")
    ] = False,
    no_unknowns: Annotated[
        bool, Option("--no-unknowns", help="Every round's cost is known.")
    ] = False,
    equals: Annotated[
        str | None, Option(metavar="LEDGER", help="The rounds match a stored ledger's.")
    ] = None,
    quote: Quote = False,
    absent_as_zero: AbsentAsZero = False,
) -> None:
    """Check a log's cost and caching; exit 1 if a check fails."""
    from cacheworth.analysis import checks

    result = checks.check(
        ledger_or_log(shared, paths),
        max_cost=max_cost,
        min_hit_rate=min_hit_rate,
        stable_prefix=stable_prefix,
        no_dropped=no_dropped,
        no_unknowns=no_unknowns,
        equals=equals and ledger_or_log(shared, [equals]),
        quote=quote,
        absent_as_zero=absent_as_zero,
        **shared.settings,
    )
    emit(result, shared)
    if not result.passed:
        raise Exit(CHECK_FAILED)
