from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cacheworth.cli.options import OUTPUT, Shared, with_options
from cacheworth.cli.output import emit
from cacheworth.model.errors import InputError


@with_options(OUTPUT)
def prices(
    shared: Shared,
    model: Annotated[str, Argument(metavar="MODEL", help="A model's name, or `import`.")],
    sources: Annotated[
        list[Path] | None,
        Argument(
            metavar="[GENAI_PRICES LITELLM FOLDER]",
            help="For import: two data files, and where to write.",
        ),
    ] = None,
    prices: Annotated[Path | None, Option(metavar="FILE", help="A price file of your own.")] = None,
    prices_at: Annotated[str | None, Option(metavar="YYYY-MM-DD", help="The date to show.")] = None,
    provider: Annotated[str | None, Option(metavar="NAME", help="Who bills.")] = None,
) -> None:
    """Show a model's rates and rules, with their sources.

    `prices import GENAI_PRICES LITELLM FOLDER` generates price files from those projects' data.
    """
    if model != "import":
        if sources:
            raise InputError("prices takes one model")
        from cacheworth import catalog
        from cacheworth.model.scenario import Scenario

        at = Scenario.load(prices_at=prices_at).prices_at
        emit(catalog.prices(model, prices=prices, at=at, provider=provider), shared)
        return
    if sources is None or len(sources) != 3:
        raise InputError("prices import takes genai-prices' JSON, litellm's JSON and a folder")
    from cacheworth.catalog.importer import import_prices

    for path, models in import_prices(*sources).items():
        print(f"{path}: {models} models")
