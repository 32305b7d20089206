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
from cacheworth.cli.synth import KIND_HELP, Keys, PrefixTokens, Rate, given_keys
from cacheworth.model.errors import InputError

Vary = Annotated[
    list[str],
    Option(
        metavar="NAME[=VALUES]",
        help="Once, or twice for a map: compact_at, rate=1/h..60/h, write_premium=1,1.5,2.",
    ),
]
Policies = Annotated[
    list[str] | None,
    Option("--policy", metavar="POLICY", help="Repeatable. {} is the varied value: explicit:{}."),
]
Kind = Annotated[str | None, Option("--kind", metavar="KIND", help=f"Without a trace: {KIND_HELP}")]


@with_options(MODEL, OUTPUT, PRICING, ASSUMING, READING)
def sweep(
    shared: Shared,
    vary: Vary,
    paths: Paths = None,
    policy: Policies = None,
    kind: Kind = None,
    prefix_tokens: PrefixTokens = None,
    rate: Rate = None,
    keys: Keys = None,
) -> None:
    """Vary one or two parameters, and find where the cheapest policy changes."""
    from cacheworth.analysis import sweep as sweeping

    pairs = [text.partition("=") for text in vary]
    axes = {name.strip(): values.strip() or None for name, _, values in pairs}
    if len(axes) < len(vary):
        raise InputError("a parameter is varied twice; list its values with commas")
    settings = shared.settings | given_keys(keys, kind=kind, prefix_tokens=prefix_tokens, rate=rate)
    emit(sweeping.sweep(shared.read(paths), axes, None, policy, **settings), shared)
