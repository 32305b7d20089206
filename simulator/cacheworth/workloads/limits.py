"""How much traffic is generated before a workload is refused."""

from typing import Final

from cacheworth.model.errors import InputError

MAX_ROUNDS: Final = 5_000_000
MAX_BLOCKS: Final = 25_000_000
MAX_YEARS: Final = 100


def check_rounds(rounds: float) -> None:
    if rounds > MAX_ROUNDS:
        raise InputError(
            f"{rounds:,.0f} rounds are more than the limit of {MAX_ROUNDS:,}; "
            "lower the count, duration, width or turns"
        )


def check_blocks(blocks: int) -> None:
    if blocks > MAX_BLOCKS:
        raise InputError(
            f"{blocks:,} prompt blocks are more than the limit of {MAX_BLOCKS:,}; "
            "every round repeats its history, so use fewer or shorter conversations"
        )


def check_span(seconds: float) -> None:
    if not seconds <= MAX_YEARS * 365 * 86400:
        raise InputError(
            f"the traffic lasts longer than the limit of {MAX_YEARS} years; "
            "raise the rate, or lower the count or the waits"
        )
