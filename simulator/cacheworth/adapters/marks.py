"""What a request's markers come to, under each of the two kinds of cache with marks."""

from typing import Any, Final

import numpy as np

from cacheworth.adapters.layout import require
from cacheworth.adapters.parts import BAD_TTL, UNSTATED_TTL, Trait, ttl_of
from cacheworth.adapters.reading import LOOKS_BACK, MARKABLE, STEP, Rows
from cacheworth.adapters.wire import dig
from cacheworth.catalog.rules import MarkRules
from cacheworth.model.duration import format_duration
from cacheworth.model.prompts import LOOKUP_ONLY, Level

# What each format's documentation gives, for a model that the price table lacks.
CACHE_CONTROL: Final = MarkRules.model_construct(short_ttl=300, long_ttl=3600)
BREAKPOINTS: Final = MarkRules.model_construct(
    short_ttl=1800, long_ttl=43200, automatic=True, long_marks_first=False
)

_FIRST_LOOKED_UP, _LATEST_LOOKED_UP = 2, 50
_NOT_STEP: Final = 0xFF ^ STEP


def settle_cache_control(rows: Rows, top_level: Any, rules: MarkRules, strict: bool) -> None:
    """Every mark writes and looks back. A top-level one goes on the last block that takes it."""
    marks, flags = rows["mark"], rows["flags"]
    marked = _stated(rows, int(rules.short_ttl))
    if strict:
        _check_ttls(marks[marked].tolist(), rules)
    slots = len(marked)
    if top_level is not None and len(markable := (flags & MARKABLE).nonzero()[0]):
        last, ttl = markable[-1], _ttl(top_level, int(rules.short_ttl))
        if strict:
            _check_ttls([ttl], rules)
            require(marks[last] in (0, ttl), "the top-level TTL differs from the last block's")
        if marks[last] == 0:
            marks[last], slots = ttl, slots + 1
            marked = sorted([*marked, last])
    if strict:
        require(
            slots <= rules.max_marks, f"{slots} cache marks; at most {rules.max_marks} are allowed"
        )
        check_order(marks[marked].tolist(), rules)
    for index in marked:
        flags[index] |= LOOKS_BACK
        if marks[index] == BAD_TTL:
            marks[index] = rules.short_ttl
    if rules.merges_tool_runs:
        run = rows["traits"] & (Trait.CALL | Trait.RESULT)
        flags[1:][run[1:] & run[:-1] != 0] &= _NOT_STEP


def settle_breakpoints(rows: Rows, options: Any, rules: MarkRules, strict: bool) -> None:
    """The latest marks write and earlier ones are looked up. Only the implicit one looks back."""
    marks, flags = rows["mark"], rows["flags"]
    inherited = _ttl(options, int(rules.short_ttl))
    marked = _stated(rows, inherited)
    if strict:
        _check_ttls([inherited, *marks[marked].tolist()], rules)
    implicit = dig(options, "mode") != "explicit"
    if marked:
        marks[marks == BAD_TTL] = rules.short_ttl
        marks[marked[: max(len(marked) - rules.max_marks + implicit, 0)]] = LOOKUP_ONLY
        marks[marked[_FIRST_LOOKED_UP:-_LATEST_LOOKED_UP]] = 0
    opening, ends = _eligible_ends(rows)
    flags &= _NOT_STEP
    flags[ends] |= STEP
    if implicit and len(ends):
        if opening is not None and marks[opening] == 0:
            marks[opening] = LOOKUP_ONLY
        marks[ends[-1]] = max(marks[ends[-1]], inherited, rules.short_ttl)
        flags[ends[-1]] |= LOOKS_BACK


def without_long_breakpoints(rules: MarkRules) -> MarkRules:
    """Only the Responses API offers a breakpoint's long TTL."""
    return rules.model_copy(update={"long_ttl": None}) if rules.automatic else rules


def check_order(ttls: list[int], rules: MarkRules) -> None:
    require(
        not rules.long_marks_first or ttls == sorted(ttls, reverse=True),
        "a cache mark with the long TTL cannot follow one with the short TTL",
    )


def _eligible_ends(rows: Rows) -> tuple[int | None, Any]:
    """The end of the opening instructions, and with it each user message's and run of results'."""
    traits = rows["traits"]
    eligible = traits & (Trait.PERSON | Trait.RESULT) != 0
    eligible &= traits & Trait.MESSAGE_END != 0
    eligible[:-1] &= traits[:-1] & traits[1:] & Trait.RESULT == 0
    (system,) = (rows["level"] == int(Level.SYSTEM)).nonzero()
    opening = int(system[-1]) if len(system) else None
    if opening is not None:
        eligible[opening] = True
    return opening, np.flatnonzero(eligible)


def _stated(rows: Rows, default_ttl: int) -> list[int]:
    """The marked rows, having given the default TTL to those that name none."""
    marks = rows["mark"]
    marked: list[int] = marks.nonzero()[0].tolist()
    for index in marked:
        if marks[index] == UNSTATED_TTL:
            marks[index] = default_ttl
    return marked


def _ttl(marker: Any, default: int) -> int:
    ttl = ttl_of(marker)
    return default if ttl == UNSTATED_TTL else ttl


def _check_ttls(ttls: list[int], rules: MarkRules) -> None:
    offered = [ttl for ttl in (rules.short_ttl, rules.long_ttl) if ttl]
    names = " or ".join(map(format_duration, offered))
    require(set(ttls) <= set(offered), f"a cache mark's TTL must be {names}")
