"""Rounds as columns, in a form that is cheap to send between processes."""

from array import array
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any, NamedTuple, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from cacheworth.model.arrays import UNKNOWN, Ints
from cacheworth.model.prompts import BLOCK, Prompts
from cacheworth.readers.hashes import Hashes
from cacheworth.readers.rounds import Round

TEXT_COLUMNS = frozenset({"request_id", "previous_id", "reported_cost", "link", "parent_link"})
"""Text that rarely repeats. Other text is kept as labels."""


class Labels(NamedTuple):
    codes: NDArray[np.int32]
    names: list[str | None]

    @classmethod
    def of(cls, values: list[str | None]) -> "Labels":
        numbers = dict(zip(dict.fromkeys(values), count()))
        if len(numbers) == 1:
            return cls.same(values[0], len(values))
        return cls(np.fromiter(map(numbers.get, values), np.int32, len(values)), list(numbers))

    @classmethod
    def same(cls, name: str | None, size: int) -> "Labels":
        return cls(np.zeros(size, np.int32), [name])


@dataclass
class Batch:
    """A column is `Labels`, a list, or an array: of floats with NaN for null, or of counts or
    truth values with `UNKNOWN`. One that is all null is left out."""

    size: int
    columns: dict[str, Any] = field(default_factory=dict)
    prompts: Prompts | Hashes | None = None

    @classmethod
    def of(cls, rounds: list[Round]) -> "Batch":
        batch = cls(len(rounds))
        cells = list(chain.from_iterable(map(msgspec.structs.astuple, rounds)))
        for index, (name, kind) in enumerate(_KINDS.items()):
            values = cells[index :: len(_KINDS)]
            if name != "usage" and (values[0] is not None or values.count(None) < len(values)):
                batch.columns[name] = _column(name, kind, values)
        if blocks := batch.columns.pop("blocks", None):
            lengths = [len(packed or b"") // BLOCK.itemsize for packed in blocks]
            joined = np.frombuffer(b"".join(filter(None, blocks)), BLOCK)
            batch.prompts = Prompts.from_lengths(lengths, joined)
        return batch


def counts_of(values: list[Any]) -> Ints:
    try:
        return np.array(array("q", values))
    except TypeError:
        return np.array([UNKNOWN if value is None else value for value in values], np.int64)


def _column(name: str, kind: type, values: list[Any]) -> Any:
    if kind is float:
        return np.array(values, np.float64)
    if kind in {int, bool}:
        return counts_of(values)
    return Labels.of(values) if kind is str and name not in TEXT_COLUMNS else values


def _kind(annotation: Any) -> Any:
    """The first plain type inside an optional or constrained one."""
    return _kind(get_args(annotation)[0]) if get_args(annotation) else annotation


_KINDS = {f.name: _kind(f.type) for f in msgspec.structs.fields(Round)}
