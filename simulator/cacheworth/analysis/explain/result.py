"""The result of `explain`."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, Final, NamedTuple

import pandas as pd

from cacheworth.accounting import money_text
from cacheworth.analysis.explain.causes import Cause
from cacheworth.model.displayed import Displayed
from cacheworth.model.notes import Assumption, Skipped
from cacheworth.model.wording import amount, listed, percent

_CAUSES_IN_VERDICT: Final = 3
_WORTH_A_MENTION: Final = 0.1
_COLUMNS: Final = {
    "cause": "string",
    "rounds": "Int64",
    "tokens": "Int64",
    "cost": "Float64",
    "share": "Float64",
    "billed_cost": "Float64",
    "detail": "string",
}


class RankedCause(NamedTuple):
    cause: Cause
    rounds: int
    tokens: int
    cost: Decimal
    """Above the ideal cache's."""
    share: float | None
    """Of the gap."""
    billed_cost: Decimal
    """All that its tokens were billed."""
    detail: str
    quote: str | None = None


class Fix(NamedTuple):
    action: str
    cause: Cause
    saving: Decimal | None
    """A replay without the fix, less one with it."""
    policy: str | None = None
    """The policy that was replayed; None for a change to the prompts."""
    saving_low: Decimal | None = None
    """For a policy, its range as `compare` gives it."""
    saving_high: Decimal | None = None


@dataclass(frozen=True, repr=False)
class Explanation(Displayed):
    policy: str | None
    """Whose replay is explained; None for the recorded bill."""
    causes: list[RankedCause]
    """Dearest first. Their costs add up to `gap`."""
    fixes: list[Fix]
    total_cost: Decimal
    ideal_cost: Decimal
    """With no TTL, minimum, lookback or delay, and had the changed prefixes held."""
    gap: Decimal
    ideal_policy_cost: Decimal | None
    """The same cache on the prompts as they were sent: the `ideal` policy."""
    currency: str
    rounds: int
    left_out: dict[str, int]
    """The number of rounds that no figure covers, for each reason."""
    caveats: list[str]
    assumptions: list[Assumption]
    skipped: tuple[Skipped, ...]
    config_hash: str
    _misses: Callable[[], pd.DataFrame]

    def __repr__(self) -> str:
        return str(self)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """One row for each cause, dearest first."""
        rows = [[_plain(value, float) for value in each[: len(_COLUMNS)]] for each in self.causes]
        frame = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
        quotes = [each.quote for each in self.causes]
        return frame.assign(quote=pd.array(quotes, "string")) if any(quotes) else frame

    @cached_property
    def misses(self) -> pd.DataFrame:
        """One row for each round and cause, in the trace's order."""
        return self._misses()

    @property
    def verdict(self) -> str:
        sentences = [self._gap_sentence(), *self._cause_sentences(), *self._fix_sentences()]
        sentences += self.caveats
        if self.left_out:
            count, reasons = sum(self.left_out.values()), listed(list(self.left_out), 2)
            sentences.append(f"Left out: {count:,} of {_rounds(self.rounds)} ({reasons}).")
        if damaged := sum(skip.damaged for skip in self.skipped):
            sentences.append(f"Damaged records that were skipped: {damaged:,}.")
        return " ".join(sentences)

    def summary(self) -> dict[str, Any]:
        """As JSON values: money is a decimal string, and unknown is None."""
        return {
            "verdict": self.verdict,
            "policy": self.policy,
            "total_cost": money_text(self.total_cost),
            "ideal_cost": money_text(self.ideal_cost),
            "gap": money_text(self.gap),
            "ideal_policy_cost": money_text(self.ideal_policy_cost),
            "currency": self.currency,
            "causes": [_record(each) for each in self.causes],
            "fixes": [_record(each) for each in self.fixes],
            "rounds": self.rounds,
            "rounds_left_out": sum(self.left_out.values()),
            "left_out": self.left_out,
            "assumptions": [str(assumption) for assumption in self.assumptions],
            "skipped": [skip._asdict() for skip in self.skipped],
            "config_hash": self.config_hash,
        }

    def _gap_sentence(self) -> str:
        names = {None: "The recorded bill", "as-recorded": "The replay of today's setup"}
        bill = names.get(self.policy, f"The replay under {self.policy}")
        opening = f"{bill} is {self._money(self.total_cost)}"
        if self.gap <= 0:
            return f"{opening}, and an ideal cache would cost no less."
        share = percent(float(self.gap / self.total_cost))
        held = " had no prefix changed" * any(each.cause.is_change for each in self.causes)
        return f"{opening}; an ideal cache would save {self._money(self.gap)} ({share}){held}."

    def _cause_sentences(self) -> list[str]:
        large = [each for each in self.causes if (each.share or 0) >= _WORTH_A_MENTION]
        return [
            f"{'Next' if rank else 'The largest cause'}: {each.cause}, {self._money(each.cost)} "
            f"on {_rounds(each.rounds)} ({each.detail})."
            for rank, each in enumerate((large or self.causes[: self.gap > 0])[:_CAUSES_IN_VERDICT])
        ]

    def _fix_sentences(self) -> list[str]:
        mends = [fix for fix in self.fixes if fix.policy is None and fix.saving is not None]
        sentences = []
        if mends:
            saving = sum((fix.saving for fix in mends if fix.saving), Decimal())
            actions = "; ".join([mends[0].action, *(_uncapped(fix.action) for fix in mends[1:])])
            gain = self._money(saving) if saving > 0 else "nothing by that alone"
            sentences.append(f"{actions}: a replay saves {gain}.")
        if best := next((fix for fix in self.fixes if fix.policy), None):
            action = f"Then {_uncapped(best.action)}" if mends else best.action
            middle, low, high = (
                amount(each, self.currency)
                for each in (best.saving, best.saving_low, best.saving_high)
            )
            doubt = ", so it may not pay" * ((best.saving_low or 0) < 0)
            extent = f" ({low} to {high}{doubt})" * (low != high)
            sentences.append(f"{action}: a replay saves {middle}{extent}.")
        return sentences

    def _money(self, value: Decimal) -> str:
        return amount(value, self.currency)


def _uncapped(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def _rounds(count: int) -> str:
    return f"{count:,} round{'s' * (count != 1)}"


def _plain(value: Any, as_money: Callable[[Decimal], Any]) -> Any:
    if isinstance(value, Decimal):
        return as_money(value)
    return str(value) if isinstance(value, Cause) else value


def _record(row: RankedCause | Fix) -> dict[str, Any]:
    fields = {name: _plain(value, money_text) for name, value in row._asdict().items()}
    return {name: value for name, value in fields.items() if value is not None or name != "quote"}
