"""Token counts in the ledger's terms: input includes reads and writes, output reasoning."""

from typing import NamedTuple

from cacheworth.model.arrays import Ints


class Usage(NamedTuple):
    """One round's counts; None is unreported."""

    input_tokens: int | None = None
    cached_input_tokens: int | None = None
    cache_created_tokens: int | None = None
    cache_created_long_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None


class UsageColumns(NamedTuple):
    """Many rounds' counts; `UNKNOWN` is unreported."""

    input_tokens: Ints
    cached_input_tokens: Ints
    cache_created_tokens: Ints
    cache_created_long_tokens: Ints
    output_tokens: Ints
    reasoning_tokens: Ints


class Pass(NamedTuple):
    """One billed iteration of a response that has several."""

    kind: str
    """`message`, or the provider's name for a side pass such as `compaction`."""
    usage: Usage
    model: str | None = None
    """Set where the pass bills at another model's rates."""
