"""Why a bill is higher than an ideal cache's."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Final, NamedTuple, Self

import numpy as np

from cacheworth.model.arrays import UNKNOWN, Ints


class Cause(StrEnum):
    MODEL = "model changed"
    SETTINGS = "settings changed"
    CLIENT = "client changed"
    TOOLS = "tools changed"
    SYSTEM = "system changed"
    HISTORY = "history changed"
    TOOLS_OR_SYSTEM = "tools or system changed"
    PREFIX = "prefix changed"
    COMPACTION = "compaction"

    EXPIRED = "expired"
    PARALLEL = "parallel cold write"
    BELOW_MINIMUM = "below the minimum"
    NO_MARK = "no mark"
    LOOKBACK = "outside the lookback"
    PROVIDER_MISS = "provider miss"
    ROUNDING = "rounding"

    UNREAD_WRITE = "unread write"
    LONG_TTL = "long-TTL premium"
    STORAGE = "storage"
    PINGS = "pings"
    WARM_UP = "warm-up calls"
    FAILED = "failed attempts"

    FIRST_USE = "first use"
    WARM_START = "warm start"
    UNKNOWN = "unknown"

    @property
    def code(self) -> int:
        """What stands for it in arrays."""
        return CAUSES.index(self)

    @property
    def is_change(self) -> bool:
        """The prompt itself differed, so the `ideal` policy misses too."""
        return self.code <= Cause.COMPACTION.code


CAUSES: Final = tuple(Cause)

MEANINGS: Final = {
    Cause.MODEL: "each model has its own cache",
    Cause.COMPACTION: "a shorter history",
    Cause.EXPIRED: "idle for longer than the TTL",
    Cause.PARALLEL: "sent before another call's write could be read",
    Cause.BELOW_MINIMUM: "the repeated prefix is too short to be cached",
    Cause.NO_MARK: "no mark ends the repeated prefix",
    Cause.LOOKBACK: "too many blocks between the entry and the next mark",
    Cause.PROVIDER_MISS: "the prefix was due to be cached and was not served",
    Cause.ROUNDING: "the last few tokens, past the cache's last step or mark",
    Cause.UNREAD_WRITE: "the premium on writes that no later round could read",
    Cause.LONG_TTL: "the long TTL's price over the short one's, on new tokens",
    Cause.STORAGE: "creating and keeping cache resources",
    Cause.PINGS: "calls made to keep entries alive",
    Cause.WARM_UP: "calls made ahead of a burst, less the writes they spare",
    Cause.FAILED: "attempts that were billed and gave no answer",
    Cause.FIRST_USE: "never sent before; an ideal cache pays the same",
    Cause.WARM_START: "read more than the log shows as sent",
    Cause.UNKNOWN: "the log does not show why",
}


class Finding(NamedTuple):
    """What is known of one change. Only `quote` holds prompt text."""

    what: str
    where: str | None = None
    quote: str | None = None

    def __str__(self) -> str:
        return f"{self.what} in {self.where}" if self.where else self.what


@dataclass
class Changes:
    """For each of a subject's rounds, how its prompt departs from an earlier one."""

    cause: Ints
    """`UNKNOWN` where it does not."""
    held: Ints
    """The tokens that it would have in common with that round but for the change."""
    against: Ints
    """That earlier round."""
    finding: Ints
    findings: list[Finding] = field(default_factory=list)

    @classmethod
    def none(cls, size: int) -> Self:
        cause, against, finding = np.full((3, size), UNKNOWN)
        return cls(cause, np.zeros(size, np.int64), against, finding)

    def record(
        self, rounds: Ints, cause: Cause, held: Ints, against: Ints, finding: Finding
    ) -> None:
        """A round keeps the first change that is recorded for it."""
        new = self.cause[rounds] == UNKNOWN
        rounds = rounds[new]
        self.cause[rounds], self.finding[rounds] = cause.code, len(self.findings)
        self.held[rounds], self.against[rounds] = held[new], against[new]
        self.findings.append(finding)
