"""Advice in plain words."""

from cacheworth.analysis.compare.advice import WORTH_CHANGING, Advice
from cacheworth.analysis.compare.estimates import Spread
from cacheworth.analysis.compare.result import Ranked
from cacheworth.analysis.compare.sharing import undecided
from cacheworth.model.duration import is_duration
from cacheworth.model.wording import amount, listed, percent

_NAMES = {
    "none": "no caching",
    "default": "the provider's automatic caching",
    "as-recorded": "the caching you have",
}


def sentences(advice: list[Advice], currency: str) -> list[str]:
    """One for each group, except that those with nothing to choose share one."""
    unchosen = [each for each in advice if each.today == "default" and each.rival is None]
    settled = [each for each in unchosen if not each.group.never_read]
    if len(settled) < 2:
        return [_sentence(each, currency) for each in advice]
    others = [_sentence(each, currency) for each in advice if each not in settled]
    gain = amount(sum(each.uncached_cost - each.cost for each in settled), currency)
    models = listed([route.model.id for a in settled for route in a.group.routes if route.model])
    keep = f"For {models}, keep" if others else "Keep"
    automatic = f"{keep} things as they are: caching is automatic, and saves {gain} against none."
    return [*others, automatic]


def _sentence(advice: Advice, currency: str) -> str:
    words = {"keep": _keep, "change": _change, "too close to call": _too_close}
    text = words[advice.action](advice, currency)
    if advice.saving_if_shared:
        text = undecided(text, advice.saving_if_shared, currency)
    title = advice.group.title
    return f"For {'the ' * title.startswith('main')}{title}, {text}" if title else _capital(text)


def model_sentence(rows: list[Ranked], baseline: Ranked, currency: str) -> str:
    """For a comparison that changes more than the policy: each model's best against today."""
    best: dict[str | None, Ranked] = {}
    for row in rows:
        if (
            row.policy != "ideal"
            and row.saving is not None
            and row.estimate is not baseline.estimate
        ):
            best.setdefault(row.model, row)
    now, parts = baseline.estimate.cost(), []
    for row in best.values():
        gain = now.minus(row.estimate.cost())
        verb, gain = ("saves", gain) if gain.value >= 0 else ("adds", Spread(0.0, {}).minus(gain))
        where = f"on {row.model}, " if row.model else ""
        if row.caches.subject.scenario.compaction:
            where += "with compaction, "
        name = (
            "leaving caching as it is" if row.policy == "as-recorded" else policy_name(row.policy)
        )
        parts.append(f"{where}{name} {verb} {saved(gain, now.value, currency)}")
    today = amount(now.value, currency) + (f" on {baseline.model}" if baseline.model else "")
    text = f"Against {today} as things are: {'; '.join(parts) or 'nothing is priced'}."
    first, *others = [row.estimate for row in best.values()] or [baseline.estimate]
    lead = next(other.cost().minus(first.cost()) for other in [*others, baseline.estimate])
    if lead.low < 0 < lead.high:
        falls = (lead if lead.value >= 0 else Spread(0.0, {}).minus(lead)).falls()
        decider = max(falls, key=lambda about: falls[about])
        text += f' The ranking is too close to call; the assumption "{decider}" decides.'
    return text


def saved(saving: Spread, cost: float, currency: str) -> str:
    """`$12.00 (8%; $9.00 to $14.00)`."""
    low, high = amount(saving.low, currency), amount(saving.high, currency)
    details = [percent(saving.value / cost)] if cost else []
    details += [f"{low} to {high}"] if low != high else []
    return amount(saving.value, currency) + (f" ({'; '.join(details)})" if details else "")


def policy_name(policy: str) -> str:
    if policy.startswith("as-recorded:") and is_duration(ttl := policy.partition(":")[2]):
        return f"the {ttl} TTL on the marks you have"
    return _NAMES.get(policy) or (f"the {policy} TTL" if is_duration(policy) else policy)


def _keep(advice: Advice, currency: str) -> str:
    dearer = ""
    if advice.rival and advice.lead and advice.lead.value > 0:
        extra = saved(advice.lead, advice.cost, currency)
        dearer = f"{policy_name(advice.rival)} would add {extra}"
    if advice.today == "none":
        if not advice.why_not:
            return "keep things as they are: no policy that was tried saves anything here."
        loses = f"caching loses money here ({dearer})" if dearer else "caching saves nothing here"
        return f"keep caching off: {loses}, because {advice.why_not}."
    gain = advice.uncached_cost - advice.cost
    if advice.today == "default" and advice.group.never_read and gain > 0:
        return (
            "no setting would help, but the log shows no cache read although the provider caches "
            f"by itself. At the usual hit rate that would save {amount(gain, currency)}: check "
            "that the prompts begin alike and that the log records cached tokens."
        )
    if advice.today == "default" and not dearer:
        saves = (
            f"which saves {amount(gain, currency)} against no caching"
            if gain > 0
            else "but gains nothing here"
        )
        because = f", because {advice.why_not}" if advice.why_not else ""
        return f"keep things as they are: the provider caches by itself, {saves}{because}."
    if gain <= 0 and advice.why_not:
        return f"keep things as they are, though caching saves nothing here: {advice.why_not}."
    nothing = f"no other policy saves more than {percent(WORTH_CHANGING)}"
    return f"keep {policy_name(advice.today)}: {dearer or nothing}."


def _change(advice: Advice, currency: str) -> str:
    gain = saved(advice.saving, advice.cost, currency)
    if advice.policy == "none":
        because = f", because {advice.why_not}" if advice.why_not else ""
        return f"turn caching off and save {gain}: it loses money here{because}."
    if advice.policy == "default" and advice.group.uses_resources:
        return f"drop the cache resources and save {gain}: their storage costs more than they save."
    new = policy_name(advice.policy)
    move = f"turn on caching with {new}" if advice.today == "none" else f"switch to {new}"
    text = f"{move} and save {gain}"
    if advice.rival and advice.lead and advice.decided_by:
        text += (
            f". Against {policy_name(advice.rival)} it is too close to call; "
            f'the assumption "{advice.decided_by}" decides'
        )
    elif advice.rival and advice.lead and advice.rival != advice.today:
        rival = policy_name(advice.rival)
        if is_duration(advice.rival) and not is_duration(advice.policy):
            rival += " on the whole prompt"
        text += f"; {rival} costs {amount(advice.lead.value, currency)} more"
    return f"{text}.{_how(advice)}"


def _too_close(advice: Advice, currency: str) -> str:
    keeps = advice.policy == advice.today
    other = advice.rival if keeps and advice.rival else advice.policy
    gain = Spread(0.0, {}).minus(advice.lead) if keeps and advice.lead else advice.saving
    low, high = amount(-gain.low, currency), amount(gain.high, currency)
    return (
        f"it is too close to call: against {policy_name(advice.today)}, {policy_name(other)} "
        f"could save {high} or cost {low} more (best estimate: "
        f"{amount(abs(gain.value), currency)} {'saved' if gain.value >= 0 else 'more'}). "
        f'The assumption "{advice.decided_by}" decides.{_how(advice, other)}'
    )


def _how(advice: Advice, policy: str | None = None) -> str:
    group, policy = advice.group, policy or advice.policy
    if not (group.client and group.setting and is_duration(policy)):
        return ""
    return f' In {group.client.title} that is "{group.setting}": "{policy}" in settings.json.'


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
