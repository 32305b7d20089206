"""What a user can tell the readers."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    """Read every file as this format instead of recognising it."""
    model: str | None = None
    """The model of rounds that name none."""
    provider: str | None = None
    """Who bills the rounds that do not say."""
    strict: bool = False
    """Refuse damaged input instead of skipping it."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """For tables: our column name to theirs."""
    input_includes_cached: bool | None = None
    """Whether the input count includes cached tokens, where the data cannot settle it."""
    conversation: str | None = None
    """The column that tells conversations apart."""
    day_first: bool | None = None
    """For tables: whether 01/02/2027 is the first of February."""
