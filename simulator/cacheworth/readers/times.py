"""Times as logs write them, as seconds since 1970."""

from datetime import UTC, datetime
from typing import Final

from cacheworth.model.errors import InputError
from cacheworth.model.notes import Assumption

Moment = str | float | None

ORIGIN: Final = datetime(2027, 1, 1, tzinfo=UTC).timestamp()
"""Where relative times count from: a date on which the bundled prices hold."""

RELATIVE_TIMES: Final = Assumption(
    "Start of relative times",
    "2027-01-01T00:00Z",
    "the trace gives offsets and no date, so it is priced as if it began then",
    "--prices-at",
)

_EPOCH_MILLISECONDS: Final = 1e11
LATEST: Final = datetime(2200, 1, 1, tzinfo=UTC).timestamp()


def to_seconds(moment: Moment) -> float | None:
    """Read ISO 8601 text (UTC unless it says otherwise), or an epoch number in seconds,
    milliseconds, microseconds or nanoseconds."""
    if moment is None or moment == "":
        return None
    try:
        if isinstance(moment, str) and "-" in moment:
            parsed = datetime.fromisoformat(moment.strip().removesuffix(" UTC").upper())
            seconds = (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp()
        else:
            seconds = float(moment)
            # Each unit's plausible dates lie below the next one's.
            while _EPOCH_MILLISECONDS < seconds < 1e20:
                seconds /= 1000
    except (ValueError, OverflowError):
        raise InputError("a time is neither ISO 8601 text nor an epoch number") from None
    if not 0 <= seconds < LATEST:
        raise InputError("a time lies outside the years 1970 to 2199")
    return seconds
