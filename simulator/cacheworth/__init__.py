"""Offline simulator of LLM prompt caching, with an accounting ledger."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cacheworth.accounting import Ledger as Ledger
    from cacheworth.adapters import render as render
    from cacheworth.analysis.checks import check as check
    from cacheworth.analysis.cluster import Cluster as Cluster
    from cacheworth.analysis.compare import compare as compare
    from cacheworth.analysis.diff import diff as diff
    from cacheworth.analysis.explain import explain as explain
    from cacheworth.analysis.fanout import fanout as fanout
    from cacheworth.analysis.ledgers import ledger as ledger
    from cacheworth.analysis.ledgers import simulate as simulate
    from cacheworth.analysis.optimize import optimize as optimize
    from cacheworth.analysis.sweep import sweep as sweep
    from cacheworth.analysis.synth import synth as synth
    from cacheworth.analysis.validate import validate as validate
    from cacheworth.catalog import prices as prices
    from cacheworth.model.errors import InputError as InputError
    from cacheworth.model.options import Options as Options
    from cacheworth.model.options import PromptCache as PromptCache
    from cacheworth.model.request import Request as Request
    from cacheworth.model.scenario import Scenario as Scenario
    from cacheworth.model.trace import Trace as Trace
    from cacheworth.readers import read as read

# Imported on first use, so that `--help` and the pytest plugin start without pandas.
_HOMES = {
    "Cluster": "analysis.cluster",
    "InputError": "model.errors",
    "Ledger": "accounting",
    "Options": "model.options",
    "PromptCache": "model.options",
    "Request": "model.request",
    "Scenario": "model.scenario",
    "Trace": "model.trace",
    "check": "analysis.checks",
    "compare": "analysis.compare",
    "diff": "analysis.diff",
    "explain": "analysis.explain",
    "fanout": "analysis.fanout",
    "ledger": "analysis.ledgers",
    "optimize": "analysis.optimize",
    "prices": "catalog",
    "read": "readers",
    "render": "adapters",
    "simulate": "analysis.ledgers",
    "sweep": "analysis.sweep",
    "synth": "analysis.synth",
    "validate": "analysis.validate",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
