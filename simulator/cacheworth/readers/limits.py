"""Bounds on input, set well above what real logs hold."""

from typing import Annotated, Final

from msgspec import Meta

from cacheworth.adapters.wire import MAX_COUNT
from cacheworth.model.errors import InputError

MAX_LINE_BYTES: Final = 128 * 2**20
MAX_DOCUMENT_BYTES: Final = 256 * 2**20
MAX_UNUSABLE_LINES: Final = 100_000
"""Damaged lines in one file, or blank lines in a row."""
MAX_GZIP_RATIO: Final = 400
"""Applies once a file has expanded past `MAX_DOCUMENT_BYTES`."""
MAX_BLOCK_TOKENS: Final = 2**31 - 1

Count = Annotated[int, Meta(ge=0, le=MAX_COUNT)]


class LimitError(InputError):
    """Input past a limit. It ends the reading of its file."""
