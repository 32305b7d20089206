"""The `cacheworth` command. Nothing heavy is imported until a subcommand runs."""

import gc
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Final

import typer

from cacheworth.model.errors import InputError
from cacheworth.model.wording import printable

COMMANDS: Final = (
    *("compare", "ledger", "simulate", "explain", "optimize", "validate"),
    *("fanout", "synth", "sweep", "check", "diff", "prices"),
)
"""Each is a module of this package with a function of the same name."""

BAD_INPUT: Final = 2
_OBJECTS_BETWEEN_COLLECTIONS: Final = 50_000


def run() -> None:
    """`main` in a process of its own, which it can set up for short work."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its threads would only spin.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        main()
    finally:
        gc.freeze()  # Spares the search for cycles at exit.


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    warnings = logging.StreamHandler()
    warnings.setLevel(logging.WARNING)  # Dask's loggers pass on their chatter.
    logging.basicConfig(format="%(message)s", handlers=[warnings])
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in [name for name in COMMANDS if name in arguments[:1]] or COMMANDS:
        app.command(name)(getattr(import_module(f"{__package__}.{name}"), name))
    try:
        app(arguments, prog_name="cacheworth")
    except InputError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(BAD_INPUT)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"cacheworth {version('cacheworth')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """What would this LLM traffic cost under each way of caching, and which should you choose?

    Try: cacheworth compare sample:claude-code
    """
