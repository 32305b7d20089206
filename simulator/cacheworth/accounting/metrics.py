"""A ledger's totals in Prometheus's text format."""

from collections.abc import Iterable, Sequence
from typing import Any, Final

import pandas as pd
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from cacheworth.accounting.totals import Totals

LABELS: Final = ("provider", "model")

_DIRECTIONS: Final = {
    "input": "input_tokens",
    "cached_input": "cached_input_tokens",
    "uncached_input": "uncached_input_tokens",
    "cache_created": "cache_created_tokens",
    "cache_created_long": "cache_created_long_tokens",
    "output": "output_tokens",
    "reasoning": "reasoning_tokens",
}
_COMPONENTS: Final = {
    "input": "estimated_input_cost",
    "cached_input": "estimated_cached_input_cost",
    "cache_write": "estimated_cache_write_cost",
    "output": "estimated_output_cost",
    "cache_storage": "estimated_cache_storage_cost",
    "cache_creation": "estimated_cache_creation_cost",
    "tool": "estimated_tool_cost",
}


class _Fixed(Collector):
    def __init__(self, families: Sequence[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


def metrics_text(keys: pd.DataFrame, groups: Sequence[Totals], currency: str, damaged: int) -> str:
    """Counters for each group of `LABELS`. A figure that no round knows has no sample."""

    def family(name: str, meaning: str, *labels: str) -> Any:
        return CounterMetricFamily(f"cacheworth_{name}", meaning, labels=[*LABELS, *labels])

    rounds = family("rounds", "Model calls.")
    tokens = family("tokens", "Known tokens. Directions overlap; do not add them.", "direction")
    costs = family("cost_component", "Known cost. Components add up.", "component", "currency")
    no_count = family("usage_unknown", "Rounds whose count is unknown.", "direction")
    no_cost = family("cost_unknown", "Rounds whose cost is unknown.", "component")
    for key, totals in zip(keys.fillna("").to_numpy().tolist(), groups, strict=True):
        rounds.add_metric(key, totals.rounds)
        kinds = ((_DIRECTIONS, tokens, no_count, ()), (_COMPONENTS, costs, no_cost, (currency,)))
        for columns, known, unknown, more in kinds:
            for label, column in columns.items():
                unknown.add_metric([*key, label], totals.unknown_rounds[column])
                if totals.unknown_rounds[column] < totals.rounds:
                    known.add_metric([*key, label, *more], float(totals.known[column]))
    skipped = CounterMetricFamily("cacheworth_damaged_records", "Records left out.", damaged)
    registry = CollectorRegistry()
    registry.register(_Fixed([rounds, tokens, costs, no_count, no_cost, skipped]))
    return generate_latest(registry).decode()
