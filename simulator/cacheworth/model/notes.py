"""What a result says beside its figures."""

from typing import NamedTuple


class Assumption(NamedTuple):
    """Something taken as given because the input cannot show it."""

    name: str
    value: str
    source: str
    override: str | None = None
    """The option or scenario key that changes it."""

    def __str__(self) -> str:
        change = f" Change it with {self.override}." if self.override else ""
        return f"{self.name}: {self.value} ({self.source}).{change}"


class Skipped(NamedTuple):
    """Input that gave no round."""

    file: str
    line: int | None
    reason: str
    damaged: bool = True
    """True if calls may be missing from the totals; false for an unrelated file."""

    def __str__(self) -> str:
        return f"{self.file}{'' if self.line is None else f':{self.line}'}: {self.reason}"
