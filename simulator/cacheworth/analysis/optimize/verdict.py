"""An optimization in plain words."""

from collections.abc import Mapping
from typing import Final

from cacheworth.analysis.compare.advice import WORTH_CHANGING
from cacheworth.analysis.compare.estimates import Spread
from cacheworth.analysis.compare.sharing import undecided
from cacheworth.analysis.compare.verdict import policy_name, saved
from cacheworth.analysis.optimize.result import (
    BOUND,
    NO_CACHING,
    OPTIMIZED,
    SINGLE_TTL,
    TODAY,
    Choice,
    Tested,
)
from cacheworth.analysis.optimize.split import Split
from cacheworth.model.wording import amount, listed, percent

NOISE: Final = 1e-9
"""Sums of floats differ by this much when nothing does."""


def basis(split: Split, earlier: int, later: int) -> str:
    if split.at is None:
        return f"{split.why_not}, so these savings are hindsight and may not recur."
    return (
        f"Chosen on the {earlier:,} rounds before {split.at:%Y-%m-%d %H:%M} UTC; "
        f"all figures are for the {later:,} that follow."
    )


def advice(choice: Choice, saving_if_shared: float, currency: str) -> str:
    text = _for_client(choice, currency) if choice.group.client else _for_own(choice, currency)
    if saving_if_shared:
        text = undecided(text, saving_if_shared, currency)
    title = choice.group.title
    if not title:
        return text[:1].upper() + text[1:]
    return f"For {'the ' * title.startswith('main')}{title}, {text}"


def standing(tested: Mapping[str, Tested], single: Spread | None, currency: str) -> str:
    """Where the policy stands between no caching and the bound."""

    def cost(name: str) -> str:
        return amount(tested[name].total_cost, currency)

    others = [f"{cost(NO_CACHING)} with no caching", f"{cost(TODAY)} today"]
    if SINGLE_TTL in tested:
        others.append(f"{cost(SINGLE_TTL)} with the best single TTL ({tested[SINGLE_TTL].policy})")
    if BOUND in tested:
        others.append(f"a lower bound of {cost(BOUND)}")
    text = f"The optimized policy costs {cost(OPTIMIZED)}, against {listed(others, len(others))}."
    if single and single.value < -WORTH_CHANGING * float(tested[OPTIMIZED].total_cost or 0):
        text += f" It did not hold up: that TTL alone costs {amount(-single.value, currency)} less."
    return text


def _for_own(choice: Choice, currency: str) -> str:
    action = "turn caching off" if choice.policy == "none" else f"use {policy_name(choice.policy)}"
    text = _move(choice, choice.policy, choice.saving, action, currency)
    if choice.simpler and choice.simpler != choice.today and choice.saving.value > NOISE:
        near = percent(WORTH_CHANGING)
        text += f" The simpler {choice.simpler} came within {near} of it on the earlier traffic."
    return text


def _for_client(choice: Choice, currency: str) -> str:
    title = choice.group.client and choice.group.client.title
    settings = ", ".join(f'"{name}": "{value}"' for name, value in choice.settings.items())
    action = f"set {settings} in {title}"
    text = _move(choice, choice.settable_policy, choice.settable_saving, action, currency)
    if choice.policy == choice.settable_policy:
        return text
    more = choice.maker_saving
    if more.value > NOISE:
        outcome = f"would save a further {saved(more, choice.cost, currency)}"
    else:
        outcome = "did not hold up" if more.value < -NOISE else "would save no more"
    return f"{text} {choice.policy}, which only the maker of {title} could do, {outcome}."


def _move(choice: Choice, policy: str, saving: Spread, action: str, currency: str) -> str:
    keep = "keep caching off" if choice.today == "none" else f"keep {policy_name(choice.today)}"
    if policy in (choice.today, "as-recorded"):
        return f"{keep}."
    if saving.value < -NOISE:
        loss = saved(Spread(0.0, {}).minus(saving), choice.cost, currency)
        return (
            f"{keep}: {policy_name(policy)} was cheaper on the earlier traffic "
            f"but did not hold up, and adds {loss}."
        )
    gain = saved(saving, choice.cost, currency)
    if saving.value <= WORTH_CHANGING * choice.cost:
        return f"{keep}: {policy_name(policy)} saves only {gain}."
    if saving.low < 0:
        falls = saving.falls()
        decider = max(falls, key=lambda about: falls[about])
        return f'{action} and probably save {gain}; the assumption "{decider}" decides.'
    return f"{action} and save {gain}."
