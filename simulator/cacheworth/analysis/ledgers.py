"""The two analyses whose result is a ledger."""

from typing import Any

from cacheworth.accounting import Ledger, Pricer
from cacheworth.analysis.inputs import ScenarioLike, scenario_of, terms_of, trace_of
from cacheworth.model.adjustments import AdjustmentLog
from cacheworth.model.errors import InputError
from cacheworth.model.policy import Breakpoint, Policy, PolicySet
from cacheworth.model.scenario import Scenario


def ledger(
    trace: Any, *, absent_as_zero: bool = False, scenario: ScenarioLike = None, **settings: Any
) -> Ledger:
    """Price what was recorded. `settings` are scenario keys; those about prices apply."""
    chosen = scenario_of(scenario, **settings)
    recorded = trace_of(trace, chosen).with_model(chosen.model)
    priced = Pricer(recorded, terms_of(chosen, absent_as_zero=absent_as_zero)).ledger()
    priced.config_hash = chosen.config_hash
    return priced


def simulate(
    trace: Any = None,
    policy: str | Policy | PolicySet | None = None,
    *,
    scenario: ScenarioLike = None,
    **settings: Any,
) -> Ledger:
    """Replay a trace, or a scenario's workloads, under one policy. `settings` are scenario keys."""
    from cacheworth.analysis.replay import Caches, Simulation, Subject, parts

    chosen = scenario_of(scenario, **settings)
    policies = required_policy(policy, chosen)
    given = trace_of(trace, chosen).with_model(chosen.model)
    if len(given) > parts.PART_ROUNDS and not parts.coupling(given, chosen, policies):
        return parts.simulate_in_parts(given, chosen, policies)
    run = Simulation(Caches(Subject(given, chosen)), policies)
    run.report(AdjustmentLog())
    return run.ledger()


def required_policy(policy: str | Policy | PolicySet | None, scenario: Scenario) -> PolicySet:
    policies = PolicySet.parse(policy) if policy is not None else scenario_policy(scenario)
    if policies is None:
        raise InputError("no policy is given; pass one such as --policy 5m")
    return policies


def scenario_policy(scenario: Scenario) -> PolicySet | None:
    """The policy that a scenario names, or that its client settings amount to."""
    asked = scenario.options.prompt_cache
    if scenario.policy is not None:
        return PolicySet.parse(scenario.policy)
    if scenario.context_cache.enabled:
        return PolicySet.parse(Policy("explicit", resource_ttl=scenario.context_cache.ttl))
    if asked is not None:
        points = tuple(Breakpoint(level.name.lower(), ttl) for level, ttl in asked.ttls.items())
        return PolicySet.parse(Policy("marks" if points else "none", points))
    changes_client = (
        scenario.response_cache or scenario.compaction or scenario.options.model_fields_set
    )
    return PolicySet.parse("as-recorded") if changes_client else None
