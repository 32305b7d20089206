"""Checks on a ledger, for a test or a build. An unknown value fails a check about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from cacheworth.accounting import Ledger
from cacheworth.model.displayed import Displayed
from cacheworth.model.notes import Assumption
from cacheworth.model.wording import listed


class Check(NamedTuple):
    name: str
    """cost, hit rate, stable prefix, no dropped option, no unknowns or stored ledger."""
    passed: bool
    expected: str
    found: str
    details: tuple[str, ...] = ()
    """For a failure, a line for each round that is most to blame."""

    def __str__(self) -> str:
        head = f"{self.name}: expected {self.expected}, found {self.found}"
        return "\n  ".join((head, *self.details))


@dataclass(frozen=True, repr=False)
class Checks(Displayed):
    checks: Sequence[Check]
    ledger: Ledger

    def __repr__(self) -> str:
        return f"<Checks: {self.verdict}>"

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def assumptions(self) -> tuple[Assumption, ...]:
        return self.ledger.assumptions

    @property
    def verdict(self) -> str:
        failed = [check.name for check in self.checks if not check.passed]
        count = f"{len(self.checks)} check{'s' * (len(self.checks) != 1)}"
        if not failed:
            return f"{count} passed."
        return f"{len(failed)} of {count} failed: {listed(failed, len(failed))}."

    @cached_property
    def frame(self) -> pd.DataFrame:
        """One row for each check."""
        rows = [check._replace(details="\n".join(check.details) or None) for check in self.checks]  # type: ignore[arg-type]
        types = dict.fromkeys(Check._fields, "string") | {"passed": "boolean"}
        return pd.DataFrame(rows, columns=list(Check._fields)).astype(types)

    def summary(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "passed": self.passed,
            "rounds": len(self.ledger),
            "checks": [check._asdict() | {"details": list(check.details)} for check in self.checks],
            "assumptions": [str(assumption) for assumption in self.assumptions],
        }
