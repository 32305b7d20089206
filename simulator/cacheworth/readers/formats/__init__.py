"""The JSON formats that can be read, in the order in which they are tried."""

from collections.abc import Mapping
from typing import Any, Final

from cacheworth.readers.formats.batch import BatchFiles, CloudBatch
from cacheworth.readers.formats.bedrock_log import BedrockLog
from cacheworth.readers.formats.claude_code import ClaudeCode
from cacheworth.readers.formats.codex import Codex
from cacheworth.readers.formats.flat_records import TableRows
from cacheworth.readers.formats.gemini_cli import GeminiCli
from cacheworth.readers.formats.har import Har
from cacheworth.readers.formats.kv_cache_tester import KvCacheTester
from cacheworth.readers.formats.langfuse import Langfuse
from cacheworth.readers.formats.litellm import LiteLLM, OpenHands
from cacheworth.readers.formats.mooncake import Mooncake
from cacheworth.readers.formats.native import Native, UnlabelledCall
from cacheworth.readers.formats.otel import Otel
from cacheworth.readers.formats.pi import Pi
from cacheworth.readers.formats.responses import Responses, UsageObjects
from cacheworth.readers.formats.tracelab import TraceLab
from cacheworth.readers.log import Reader

_IN_ORDER: Final[tuple[type[Reader[Any]], ...]] = (
    CloudBatch,
    BatchFiles,
    Native,
    Codex,
    Pi,
    Langfuse,
    ClaudeCode,
    GeminiCli,
    Mooncake,
    KvCacheTester,
    TraceLab,
    LiteLLM,
    OpenHands,
    BedrockLog,
    Har,
    Responses,
    UnlabelledCall,
    Otel,
    UsageObjects,
    TableRows,
)

READERS: Final[Mapping[str, type[Reader[Any]]]] = {reader.name: reader for reader in _IN_ORDER}
FORMATS: Final = tuple(READERS)
"""The names that `format` takes."""
TABLE_FORMAT: Final = TableRows.name
