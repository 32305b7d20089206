"""Options that several commands share, declared once."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Final

from typer import Argument, Option

from cacheworth.model.errors import InputError

if TYPE_CHECKING:
    from cacheworth.model.trace import Trace

Group = Mapping[str, Any]


def _text(help: str, metavar: str, *names: str) -> Any:
    return Annotated[str | None, Option(*names, help=help, metavar=metavar)]


def _texts(help: str, metavar: str, *names: str) -> Any:
    return Annotated[list[str] | None, Option(*names, help=help, metavar=metavar)]


def _flag(help: str, name: str) -> Any:
    return Annotated[bool | None, Option(name, help=help)]


Paths = Annotated[
    list[str] | None,
    Argument(metavar="PATH...", help="Files, folders, globs or sample:NAME.", show_default=False),
]
AbsentAsZero = Annotated[
    bool, Option("--absent-as-zero", help="Take a cache count that is left out as 0.")
]

Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run on a Dask cluster, or on `local` cores; -o is a folder."),
]

MODEL: Final[Group] = {
    "model": _text("Replay on this model, or name one for a trace without.", "MODEL", "--model"),
}
READING: Final[Group] = {
    "format": _text("The input's format, if not recognised from its content.", "NAME", "--format"),
    "provider": _text("Who bills, where the log does not say.", "NAME", "--provider"),
    "strict": _flag("Refuse damaged lines instead of skipping them.", "--strict"),
    "columns": _texts("Read a table's column THEIRS as NAME.", "NAME=THEIRS", "--column"),
    "conversation": _text(
        "The table's column that names conversations.", "COLUMN", "--conversation"
    ),
    "input_includes_cached": _flag(
        "Whether a table's input count holds its cached tokens.",
        "--input-includes-cached/--input-excludes-cached",
    ),
    "day_first": _flag("How to read a date like 01/02/2027.", "--day-first/--month-first"),
}
PRICING: Final[Group] = {
    "scenario": _text("A scenario file; options given here win.", "FILE.toml", "--scenario"),
    "prices": _text("A price file whose models replace the bundled ones.", "FILE", "--prices"),
    "prices_at": _text("Price every round at this date.", "YYYY-MM-DD", "--prices-at"),
    "currency": _text("Convert to this currency.", "CODE", "--currency"),
    "exchange_rate": _text("Units of --currency for one listed unit.", "RATE", "--exchange-rate"),
}
ASSUMING: Final[Group] = {
    "shared_prefix_tokens": _text(
        "Tools and instructions common to all calls.", "N", "--shared-prefix-tokens"
    ),
    "output_tokens": _text("Give every round this much output.", "N", "--output-tokens"),
    "first_token_seconds": _text("Time until a write is readable.", "S", "--first-token-seconds"),
    "hit_rates": _text("Of best-effort caches: observed or documented.", "KIND", "--hit-rates"),
    "intact": _text("The share of history that recurs, where unseen.", "SHARE", "--intact"),
    "intact_across_expiry": _text(
        "The same, across a recorded expiry.", "SHARE", "--intact-across-expiry"
    ),
    "outside_survival": _text(
        "The share of warm starts that outlive a shorter TTL.", "SHARE", "--outside-survival"
    ),
    "token_ratio": _text("Tokens on --model for one recorded token.", "RATIO", "--token-ratio"),
    "seed": _text("For synthetic traffic, faults and draws.", "N", "--seed"),
}
OUTPUT: Final[Group] = {
    "json": _flag("Print JSON.", "--json"),
    "output": Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write the rows: .csv, .jsonl or .parquet."),
    ],
}


@dataclass(frozen=True)
class Shared:
    """The values of a command's shared options."""

    given: Mapping[str, Any]

    @property
    def settings(self) -> dict[str, Any]:
        """Keyword arguments for an analysis: a scenario and the keys that override it."""
        return self._of({**MODEL, **PRICING, **ASSUMING})

    def read(self, paths: list[str] | None, *, replays: bool = True) -> "Trace | None":
        """The trace, or None if it is to come from the scenario."""
        if not paths:
            return None
        from cacheworth.readers import read
        from cacheworth.readers.workers import meanwhile

        self.refuse_overwriting(paths)
        with meanwhile(_load_engine if replays else _load_accounting):
            return read(paths, **self.reading)

    @property
    def reading(self) -> dict[str, Any]:
        """Keyword arguments for `read`."""
        options = self._of(READING)
        if "columns" in options:
            options["columns"] = dict(map(_pair, options["columns"]))
        return options

    def refuse_overwriting(self, paths: list[str]) -> None:
        output = self.given.get("output")
        if output and any(output.resolve() == Path(path).resolve() for path in paths):
            raise InputError(f"{output} is an input; write the result to another file")

    def _of(self, group: Group) -> dict[str, Any]:
        return {name: self.given[name] for name in group if self.given.get(name) is not None}


def with_options(*groups: Group) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add groups of options to a command, which gets their values as its `shared` argument."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = dict(inspect.signature(command).parameters)
        del own["shared"]
        added = {name: kind for group in groups for name, kind in group.items() if name not in own}

        @wraps(command)
        def run(**values: Any) -> None:
            given = {name: values.pop(name) for name in added}
            command(shared=Shared(given), **values)

        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters = [parameter.replace(kind=keyword) for parameter in own.values()] + [
            inspect.Parameter(name, keyword, default=None, annotation=kind)
            for name, kind in added.items()
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _load_accounting() -> None:
    import_module("cacheworth.analysis.ledgers")


def _load_engine() -> None:
    from cacheworth.engine.compiled import load_compiler

    _load_accounting()
    import_module("cacheworth.analysis.replay")
    load_compiler()


def _pair(text: str) -> tuple[str, str]:
    name, equals, theirs = text.partition("=")
    if not equals:
        raise InputError(f"--column takes NAME=THEIRS, such as input_tokens=prompt, not {text!r}")
    return name.strip(), theirs.strip()
