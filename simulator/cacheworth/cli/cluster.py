"""`--scheduler`: a command's work on a Dask cluster."""

from dataclasses import replace
from typing import Any

from cacheworth.cli.options import Shared
from cacheworth.cli.output import emit
from cacheworth.model.errors import InputError


def refuse_on_cluster(**options: Any) -> None:
    for name, value in options.items():
        if value:
            raise InputError(f"--{name.replace('_', '-')} does not work with --scheduler")


def run_on_cluster(
    scheduler: str, command: str, shared: Shared, paths: list[str] | None, **own: Any
) -> None:
    from cacheworth.analysis.cluster import Cluster

    if not paths:
        raise InputError("--scheduler needs files to read")
    if command != "compare":  # Workers write the rounds; a ranking is written here.
        own["output"] = shared.given.get("output")
        shared = replace(shared, given={**shared.given, "output": None})
    with Cluster(scheduler, **shared.reading) as cluster:
        result = getattr(cluster, command)(paths, **own, **shared.settings)
    emit(result, shared)
