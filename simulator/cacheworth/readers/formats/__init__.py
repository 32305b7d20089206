"""The JSON formats that can be read, in the order in which they are tried."""

from collections.abc import Mapping
from typing import Any, Final

from cacheworth.readers.formats.claude_code import ClaudeCode
from cacheworth.readers.formats.codex import Codex
from cacheworth.readers.formats.mooncake import Mooncake
from cacheworth.readers.formats.native import Native, UnlabelledCall
from cacheworth.readers.formats.responses import Responses, UsageObjects
from cacheworth.readers.log import Reader

_IN_ORDER: Final[tuple[type[Reader[Any]], ...]] = (
    Native,
    Codex,
    ClaudeCode,
    Mooncake,
    Responses,
    UnlabelledCall,
    UsageObjects,
)

READERS: Final[Mapping[str, type[Reader[Any]]]] = {reader.name: reader for reader in _IN_ORDER}
