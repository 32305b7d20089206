"""Request bodies to blocks, one at a time or in bulk."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from cacheworth.adapters.layout import Layout
from cacheworth.adapters.reading import Reading, Rows, blocks_of
from cacheworth.adapters.tokens import CountTokens
from cacheworth.adapters.wire import Body, encoded
from cacheworth.catalog import Model
from cacheworth.model.errors import RefusedError
from cacheworth.model.prompts import Prompts

if TYPE_CHECKING:
    from cacheworth.adapters.adapter import Adapter


def parse_requests(
    bodies: Sequence[bytes | None],
    adapter: "Adapter",
    model: Model | None,
    count_tokens: CountTokens | None = None,
) -> Prompts:
    """The blocks of recorded requests. One that is missing or unusable has none."""
    layout = adapter.layout
    reading = Reading(model, layout.vendor, count_tokens)
    packed, lengths = bytearray(), [0] * len(bodies)
    for index, body in enumerate(bodies):
        if body is None:
            continue
        try:
            rows = read_rows(body, layout, reading, strict=False)
        except RefusedError:
            continue
        packed += rows.tobytes()
        lengths[index] = len(rows)
    return Prompts.from_lengths(lengths, blocks_of(packed))


def read_rows(body: Body, layout: Layout, reading: Reading, strict: bool) -> Rows:
    try:
        return layout.rows(layout.head(encoded(body)), reading, strict)
    except msgspec.ValidationError as error:
        raise RefusedError(f"the request is malformed: {error}") from None
    except (msgspec.DecodeError, UnicodeError):
        raise RefusedError("the request is not valid JSON") from None
    except RecursionError:
        raise RefusedError("the request is nested too deeply") from None
