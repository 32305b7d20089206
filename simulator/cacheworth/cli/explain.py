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
from cacheworth.cli.simulate import POLICY_HELP

PolicyText = Annotated[
    str | None,
    Option("--policy", metavar="POLICY", help=f"Explain its replay, not the bill: {POLICY_HELP}"),
]
Quote = Annotated[bool, Option("--quote", help="Show a little prompt text around each difference.")]


@with_options(MODEL, OUTPUT, PRICING, ASSUMING, READING)
def explain(
    shared: Shared, paths: Paths = None, policy: PolicyText = None, quote: Quote = False
) -> None:
    """Give each cache miss a cause and a cost, and price the fixes."""
    from cacheworth.accounting import write_frame
    from cacheworth.analysis import explain as explaining

    result = explaining.explain(shared.read(paths), policy, quote=quote, **shared.settings)
    if path := shared.given.get("output"):
        write_frame(result.misses, path)
    emit(result, Shared({**shared.given, "output": None}))
