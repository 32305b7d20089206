"""Progress bars on standard error, for work that turns out to be long."""

import sys
import time
from collections.abc import Collection, Iterator
from typing import Final, TypeVar

_T = TypeVar("_T")

PATIENCE_SECONDS: Final = 1.0


def tracked(items: Collection[_T], description: str) -> Iterator[_T]:
    """Yield `items`. A bar appears once they have taken a second, if anyone is watching."""
    began, remaining = time.monotonic(), iter(items)
    watched = sys.stderr is not None and sys.stderr.isatty()
    for done, item in enumerate(remaining, 1):
        yield item
        if watched and done < len(items) and time.monotonic() - began > PATIENCE_SECONDS:
            from rich.console import Console
            from rich.progress import track

            console = Console(stderr=True)
            yield from track(
                remaining, description, len(items), done, console=console, transient=True
            )
