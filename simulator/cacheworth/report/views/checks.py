"""`check`: what was expected and found, and the rounds to blame."""

from typing import TYPE_CHECKING

from cacheworth.report.blocks import Notes, Table, Verdict, View, labels
from cacheworth.report.views.remarks import assumed, skipped_input

if TYPE_CHECKING:
    from cacheworth.analysis.checks import Checks


def view(result: "Checks") -> View:
    checks = result.checks
    columns = [
        labels("Check", [check.name for check in checks]),
        labels("Result", ["passed" if check.passed else "FAILED" for check in checks]),
        labels("Expected", [check.expected for check in checks]),
        labels("Found", [check.found for check in checks]),
    ]
    return [
        Verdict(result.verdict),
        Table("", columns, strong=[row for row, check in enumerate(checks) if not check.passed]),
        *(Notes(check.name.capitalize(), check.details) for check in checks),
        *skipped_input(result.ledger.skipped),
        assumed(result.assumptions),
    ]
