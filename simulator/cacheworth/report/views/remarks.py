"""What stands under any result's figures."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Final

from cacheworth.model.notes import Assumption, Skipped
from cacheworth.model.wording import listed
from cacheworth.report.blocks import Notes, View
from cacheworth.report.figures import counted

MOST_LISTED: Final = 5


def capped(items: Sequence[object], most: int = MOST_LISTED) -> list[str]:
    """The first few, and how many more there are."""
    if len(items) <= most + 1:
        return list(map(str, items))
    return [*map(str, items[:most]), f"and {len(items) - most:,} more"]


def by_rounds(rounds: Mapping[str, int], most: int = MOST_LISTED) -> list[str]:
    """Remarks with the number of rounds that carry each, most first."""
    ranked = sorted(rounds.items(), key=lambda item: -item[1])
    return capped([f"{counted(n, 'round')}: {remark}" for remark, n in ranked if n], most)


def by_policy(remarks: Mapping[str, Mapping[str, int]]) -> list[str]:
    """Each remark once, with its rounds and the policies that earn it."""
    earned: dict[str, dict[str, int]] = {}
    for policy, rounds_of in remarks.items():
        for remark, rounds in rounds_of.items():
            if rounds:
                earned.setdefault(remark, {})[policy] = rounds
    lines = []
    for remark, under in earned.items():
        most = max(under.values())
        extent = "up to " * (min(under.values()) < most) + counted(most, "round")
        lines.append(f"{remark} ({extent} under {listed(list(under))})")
    return capped(lines)


def skipped_input(skipped: Sequence[Skipped]) -> View:
    damaged = [skip for skip in skipped if skip.damaged]
    unrelated = [skip for skip in skipped if not skip.damaged]
    return [
        Notes(f"Damaged and skipped ({len(damaged):,})", capped(damaged)),
        Notes(f"Passed over ({len(unrelated):,})", capped(unrelated), folded=True),
    ]


def assumed(assumptions: Iterable[Assumption]) -> Notes:
    return Notes("Assumptions", list(map(str, assumptions)), folded=True)
