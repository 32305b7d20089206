"""Traffic that does not exist yet, from a kind and its keys or from a scenario."""

from collections.abc import Mapping
from typing import Any, Final, get_args

from cacheworth.analysis.inputs import ScenarioLike, scenario_of, trace_of
from cacheworth.model.errors import InputError
from cacheworth.model.scenario import Scenario
from cacheworth.model.trace import Trace
from cacheworth.model.workload import Traffic, Workload

KINDS: Final[Mapping[str, type[Traffic]]] = {
    kind.model_fields["kind"].default: kind for kind in get_args(get_args(Workload)[0])
}
WORKLOAD_KEYS: Final = frozenset(key for kind in KINDS.values() for key in kind.model_fields)
_ALTERNATIVES: Final = (
    {"count", "duration"},
    {"prefix_tokens", "prefix_chars"},
    {"suffix_tokens", "suffix_chars"},
)
"""A new value for one of these keys takes the place of the other."""


def synth(kind: str | None = None, *, scenario: ScenarioLike = None, **keys: Any) -> Trace:
    """Generate one workload (`steady` unless `kind` says otherwise), or a scenario's workloads.

    `keys` are workload keys such as `rate` and `prefix_tokens`, or scenario keys such as `model`
    and `seed`.
    """
    return trace_of(None, planned(kind, scenario, **keys))


def planned(kind: str | None = None, scenario: ScenarioLike = None, /, **keys: Any) -> Scenario:
    """The scenario that generates the traffic. A key goes to every workload that has it."""
    given = {key: value for key, value in keys.items() if value is not None}
    own = {key: given.pop(key) for key in WORKLOAD_KEYS if key in given}
    chosen = scenario_of(scenario, **given)
    if kind is not None and chosen.workloads:
        raise InputError("give a kind or a scenario with [[workloads]], not both")
    name = str(kind or "steady").strip().lower()
    if name not in KINDS:
        raise InputError(f"no workload is called {kind!r}; there are {', '.join(KINDS)}")
    workloads = chosen.workloads or (KINDS[name].validated({}, name),)
    for key in own:
        if not any(key in type(workload).model_fields for workload in workloads):
            owners = [name for name, kind in KINDS.items() if key in kind.model_fields]
            raise InputError(f"{key} applies only to {', '.join(owners)}")
    # Left in the scenario, the model would also replace those that workloads name for themselves.
    changed = tuple(with_keys(w, {"model": w.model or chosen.model} | own) for w in workloads)
    return chosen.model_copy(update={"workloads": changed, "model": None})


def with_keys(workload: Traffic, keys: Mapping[str, Any]) -> Traffic:
    """The workload with those of `keys` that its kind has."""
    own = {key: value for key, value in keys.items() if key in type(workload).model_fields}
    replaced = {key for pair in _ALTERNATIVES if pair & own.keys() for key in pair}
    kept = workload.model_dump(exclude_unset=True, exclude=replaced)
    return type(workload).validated(kept | own, workload.app)
