from typing import Annotated, Any

from typer import Argument, Exit, Option

from cacheworth.cli.options import (
    MODEL,
    OUTPUT,
    PRICING,
    READING,
    AbsentAsZero,
    Shared,
    with_options,
)
from cacheworth.cli.output import CHECK_FAILED, emit

Side = Annotated[str, Argument(help="A ledger file, or a log to price.", show_default=False)]


@with_options(MODEL, OUTPUT, PRICING, READING)
def diff(
    shared: Shared,
    before: Side,
    after: Side,
    rounds: Annotated[int, Option(min=0, metavar="N", help="List this many rounds.")] = 5,
    absent_as_zero: AbsentAsZero = False,
) -> None:
    """Show what changed between two ledgers; exit 1 if anything did."""
    from cacheworth.analysis import diff as diffing

    sides = (ledger_or_log(shared, [path]) for path in (before, after))
    result = diffing.diff(*sides, absent_as_zero=absent_as_zero, **shared.settings)
    emit(result, shared, most=rounds)
    if result.differs:
        raise Exit(CHECK_FAILED)


def ledger_or_log(shared: Shared, paths: list[str] | None) -> Any:
    """Reading a ledger's file as a log would price it anew."""
    from cacheworth.analysis.diff import is_ledger_file

    if paths and len(paths) == 1 and is_ledger_file(paths[0]):
        shared.refuse_overwriting(paths)
        return paths[0]
    return shared.read(paths)
