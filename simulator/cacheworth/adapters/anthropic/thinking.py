"""Claude's thinking, on any platform: the settings it takes and the blocks it is sent back."""

import hashlib
import re
from typing import Any, Final, get_args

import numpy as np

from cacheworth.adapters.layout import require, traits_in, unless, without_earlier_thinking
from cacheworth.adapters.parts import Location, Part, Trait
from cacheworth.adapters.reading import Rows
from cacheworth.adapters.wire import Json, dig, label, objects
from cacheworth.catalog.capabilities import Capabilities, Effort

MIN_BUDGET: Final = 1024
EDITED_PREFIX: Final = "a thinking block cannot be replayed after an edit to anything before it"

_OWN_SIGNATURE: Final = re.compile("cacheworth-([0-9a-f]{15})")


def thinking_part(location: Location, text: str, signature: str | None) -> Part:
    part = Part(location, "thinking", {"thinking": text, "signature": signature}, visible=text)
    part.markable, part.traits = False, Trait.THINKING
    if own := _OWN_SIGNATURE.fullmatch(signature or ""):
        part.digest = int(own[1], 16)
        part.traits |= Trait.SIGNED
    return part


def thinking_settings(thinking: Any, effort: Any, capabilities: Capabilities) -> Json:
    """What a change of thinking or effort is judged by. How thinking is displayed is no part."""
    default = {True: "adaptive", False: "disabled", None: None}[capabilities.thinking_by_default]
    return {
        "thinking": unless(dig(thinking, "type"), default),
        "budget_tokens": dig(thinking, "budget_tokens"),
        "effort": unless(effort, capabilities.default_effort),
    }


def check_thinking(thinking: Any, effort: Any, capabilities: Capabilities) -> None:
    mode, budget = label(thinking, "type") or "", dig(thinking, "budget_tokens")
    taken = {
        "enabled": capabilities.budget_thinking,
        "adaptive": capabilities.adaptive_thinking,
        "disabled": False if capabilities.thinking_off_type else capabilities.thinking_off,
    }
    require(taken.get(mode) is not False, f"the model does not take thinking of type {mode}")
    if mode == "enabled":
        least = capabilities.min_budget or MIN_BUDGET
        require(type(budget) is int and budget >= least, f"budget_tokens must be {least} or more")
    if effort is not None:
        levels = get_args(Effort)
        offered = levels if capabilities.efforts is None else capabilities.efforts
        require(effort in offered, "the model does not take this effort")
        highest = capabilities.thinking_off_max_effort or levels[-1]
        is_allowed = mode != "disabled" or levels.index(effort) <= levels.index(highest)
        require(is_allowed, f"thinking cannot be off above effort {highest}")


def replayed(rows: Rows, fields: Json, capabilities: Capabilities, strict: bool) -> Rows:
    """The rows without the thinking that the model would not see. `fields` holds `thinking`."""
    if capabilities.refuses_edited_prefix and len(stale := _stale(rows)):
        if _drops_stale(fields):
            rows = np.delete(rows, stale)
        else:
            require(not strict, EDITED_PREFIX)
    edits = objects(dig(fields, "context_management", "edits"))
    kept = [e.get("keep") for e in edits if (label(e, "type") or "").startswith("clear_thinking")]
    keeps_all = any(keep in ("all", {"type": "all"}) for keep in kept)
    strips = bool(kept) or capabilities.earlier_thinking == "stripped"
    return without_earlier_thinking(rows) if strips and not keeps_all else rows


def check_unedited(before: Rows, after: Rows, body: Json) -> None:
    """Refuse a change to the prompt of a body that replays thinking."""
    if traits_in(after) & Trait.THINKING:
        was, now = (rows["digest"][_is_bound(rows)].tolist() for rows in (before, after))
        fields = body.get("additionalModelRequestFields") or body
        require(was == now or _drops_stale(fields), EDITED_PREFIX)


def _drops_stale(fields: Json) -> bool:
    return bool(
        dig(fields, "thinking", "block_binding", "prefix_mismatch_behavior") == "drop_block"
    )


def signature_after(rows: Rows) -> str:
    """A signature for thinking that answers these rows. A real one cannot be checked offline."""
    prefix = hashlib.sha256(rows["digest"][_is_bound(rows)].tobytes())
    return f"cacheworth-{prefix.hexdigest()[:15]}"


def _is_bound(rows: Rows) -> Any:
    return rows["traits"] & (Trait.THINKING | Trait.UNSENT) == 0


def _stale(rows: Rows) -> list[int]:
    """The rows with one of our signatures that was made for another prefix."""
    stale, start, prefix = [], 0, hashlib.sha256()
    for index in (rows["traits"] & Trait.SIGNED).nonzero()[0].tolist():
        between = rows[start:index]
        prefix.update(between["digest"][_is_bound(between)].tobytes())
        if int(prefix.hexdigest()[:15], 16) != rows["digest"][index]:
            stale.append(index)
        start = index
    return stale
