"""What is sent for some options on some model, and what had to give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Final, get_args

from cacheworth.catalog import Model
from cacheworth.catalog.capabilities import Capabilities, Effort
from cacheworth.model.adjustments import Adjusted, Adjustment, Dropped, NotNeeded, Option
from cacheworth.model.options import Options
from cacheworth.model.prompts import Level

EFFORTS: Final[tuple[Effort, ...]] = get_args(Effort)
BUDGET_OF_EFFORT: Final[Mapping[str, int]] = {
    "minimal": 1024,
    "low": 2048,
    "medium": 8192,
    "high": 32768,
    "xhigh": 49152,
    "max": 65536,
}


@dataclass(frozen=True)
class Plan:
    options: Options
    """As asked."""
    model: Model | None
    fields: Mapping[str, Any]
    """The body's fields to set, by dotted path. None removes one."""
    marks: Mapping[Level, int]
    """The TTL in seconds of the mark at the end of each level."""
    adjustments: tuple[Adjustment, ...]
    changes_thinking: bool
    """A thinking or effort setting is sent, so a recorded output's length no longer holds."""


@dataclass
class Draft:
    """A plan in the making."""

    options: Options
    model: Model | None
    capabilities: Capabilities
    fields: dict[str, Any] = field(default_factory=dict)
    marks: dict[Level, int] = field(default_factory=dict)
    adjustments: list[Adjustment] = field(default_factory=list)

    @property
    def vendor(self) -> str | None:
        return self.model.vendor if self.model else None

    def drop(self, option: Option, reason: str) -> None:
        if getattr(self.options, option) is not None:
            self.adjustments.append(Dropped(option, reason))

    def not_needed(self, option: Option, reason: str) -> None:
        self.adjustments.append(NotNeeded(option, reason))

    def adjust(self, option: Option, sent: object, reason: str, requested: object = None) -> None:
        requested = getattr(self.options, option) if requested is None else requested
        if sent != requested:
            self.adjustments.append(Adjusted(option, str(requested), str(sent), reason))

    def overrule_reasoning(self) -> None:
        if self.options.reasoning is not None:
            sent = f"thinking {self.options.thinking}"
            self.adjust(Option.REASONING, sent, "an explicit thinking setting wins")

    def effort(self, offered: Sequence[Effort] | None) -> Effort:
        """The effort asked for, or the nearest one offered. A tie goes towards `high`."""
        assert self.options.reasoning is not None
        asked, high = EFFORTS.index(self.options.reasoning), EFFORTS.index("high")
        ranks = [EFFORTS.index(level) for level in offered or EFFORTS if level != "none"]
        level = EFFORTS[
            min(ranks or [asked], key=lambda rank: (abs(rank - asked), abs(rank - high)))
        ]
        self.adjust(Option.REASONING, level, "the nearest effort that the model takes")
        return level

    def lowest_effort(self) -> Effort:
        """What stands in for thinking off."""
        level = min(self.capabilities.efforts or ("low",), key=EFFORTS.index)
        if level != "none":
            self.adjust(Option.THINKING, f"effort {level}", "the model cannot stop thinking")
        return level

    def fitted_budget(self, budget: int, least: int, most: int | None) -> int:
        fitted = max(min(budget, most or budget), least)
        if self.options.thinking == budget:
            bound = "minimum" if fitted > budget else "maximum"
            self.adjust(Option.THINKING, fitted, f"the {bound} budget is {fitted}")
        return fitted
