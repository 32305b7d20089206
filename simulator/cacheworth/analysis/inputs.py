"""The arguments that every analysis takes."""

from pathlib import Path
from typing import Any

from cacheworth.accounting import Terms
from cacheworth.catalog import Catalog
from cacheworth.model.errors import InputError
from cacheworth.model.scenario import Scenario
from cacheworth.model.trace import Trace
from cacheworth.readers import read

ScenarioLike = Scenario | str | Path | None


def scenario_of(source: ScenarioLike, **settings: Any) -> Scenario:
    """A scenario, its file or `sample:NAME`, with `settings` in place of its own."""
    if isinstance(source, str) and source.startswith("sample:"):
        from importlib.resources import files

        folder = Path(str(files("cacheworth_data")))
        samples = {path.stem: path for path in sorted(folder.glob("*.toml"))}
        if source.removeprefix("sample:") not in samples:
            raise InputError(f"no scenario {source}; there are {', '.join(samples)}")
        source = samples[source.removeprefix("sample:")]
    return Scenario.load(source, **settings)


def trace_of(source: Any, scenario: Scenario) -> Trace:
    """A trace, anything that `read` takes, or else the scenario's own traffic."""
    if source is not None:
        trace: Trace = read(source)
        if not len(trace):
            raise InputError("the trace has no rounds")
        return trace
    if not scenario.workloads:
        raise InputError("give a trace, or a scenario with [[workloads]]")
    from cacheworth.workloads import generate

    return generate(scenario.workloads, scenario.seed, scenario.model)


def terms_of(
    scenario: Scenario, *, absent_as_zero: bool = False, creation_billed: bool | None = None
) -> Terms:
    return Terms(
        Catalog.load(scenario.prices),
        scenario.prices_at,
        scenario.currency,
        scenario.exchange_rate,
        absent_as_zero,
        creation_billed,
    )
