"""Where results go: standard output, and a file if one is asked for."""

import json
from typing import Any, Final

from cacheworth.cli.options import Shared

CHECK_FAILED: Final = 1


def emit(result: Any, shared: Shared, **view: Any) -> None:
    """`view` goes to the result's summary or to its display."""
    if path := shared.given.get("output"):
        from cacheworth.accounting import Ledger, write_frame

        if isinstance(result, Ledger):
            result.write(path)
        else:
            write_frame(result.frame, path)
    if shared.given.get("json"):
        print(json.dumps(result.summary(**view), indent=2, allow_nan=False))
    else:
        from cacheworth import report

        report.show(result, **view)
