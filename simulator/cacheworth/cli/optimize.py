from pathlib import Path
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
from cacheworth.model.errors import InputError

By = Annotated[
    list[str] | None,
    Option(metavar="GROUP", help="A policy for each agent (the default), model, both or overall."),
]
Split = Annotated[
    float, Option(metavar="SHARE", help="Choose on this share of the rounds and test on the rest.")
]
Save = Annotated[
    Path | None, Option(metavar="FILE.toml", help="Write a scenario that simulate reproduces.")
]


@with_options(MODEL, OUTPUT, PRICING, ASSUMING, READING)
def optimize(
    shared: Shared, paths: Paths = None, by: By = None, split: Split = 0.5, save: Save = None
) -> None:
    """Find the cheapest policy, and test it on later traffic."""
    from cacheworth.analysis import optimize as optimizing

    inputs = [*(paths or ()), shared.settings.get("prices")]
    if save and any(path and save.resolve() == Path(path).resolve() for path in inputs):
        raise InputError(f"{save} is an input; save the scenario to another file")
    result = optimizing.optimize(shared.read(paths), by=by, split=split, **shared.settings)
    if save:
        result.save(save)
    emit(result, shared)
