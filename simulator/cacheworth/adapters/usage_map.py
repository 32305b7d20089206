"""A provider's token counters in the ledger's terms, for one response or for columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Final

import numpy as np

from cacheworth.adapters.wire import Json, count, put
from cacheworth.model.arrays import UNKNOWN, Ints
from cacheworth.model.errors import InputError
from cacheworth.model.usage import Usage, UsageColumns

Paths = tuple[str, ...]
"""Dotted paths of one counter. The first that is present is read, and the first is written."""

Counts = Any
"""An integer or an array of them, with `UNKNOWN` for absent. The arithmetic serves both."""

_COUNTERS: Final = (
    *("input", "cached", "created", "created_long", "output", "reasoning"),
    *("created_short", "uncached", "tool_input", "total"),
)


@dataclass(frozen=True)
class UsageMap:
    input: Paths
    output: Paths
    cached: Paths = ()
    created: Paths = ()
    created_long: Paths = ()
    created_short: Paths = ()
    reasoning: Paths = ()
    uncached: Paths = ()
    tool_input: Paths = ()
    """Billed as input, but outside the prompt's count."""
    total: Paths = ()
    input_excludes_cache: bool = False
    output_excludes_reasoning: bool = False
    total_settles: bool = False
    """Servers that speak this format differ in what input and output include; the total shows."""

    @cached_property
    def paths(self) -> Paths:
        """Every path that `read_columns` looks at."""
        return tuple(path for counter in _COUNTERS for path in getattr(self, counter))

    def read(self, native: Mapping[str, Any]) -> Usage:
        found: dict[str, int] = {}
        _collect(native, self._tree, found, "usage")
        counts = self._to_ledger(found)
        return Usage(*[None if value == UNKNOWN else value for value in counts])

    def write(self, usage: Usage) -> Json:
        native: Json = {}
        counts = [UNKNOWN if value is None else value for value in usage]
        for path, value in self._to_native(*counts).items():
            if value != UNKNOWN:
                put(native, path, int(value))
        return native

    def read_columns(self, columns: Mapping[str, Ints]) -> UsageColumns:
        """Map columns named by dotted path. A path with no column is unreported."""
        rounds = len(next(iter(columns.values()), ()))
        counts = self._to_ledger(columns)
        return UsageColumns(*[c if np.ndim(c) else np.full(rounds, c) for c in counts])

    def round_trip(self, usage: UsageColumns) -> UsageColumns:
        """The counts as this provider would report them."""
        return self.read_columns(self._to_native(*usage))

    @cached_property
    def _tree(self) -> Json:
        tree: Json = {}
        for path in self.paths:
            put(tree, path, path)
        return tree

    @cached_property
    def _counter_paths(self) -> list[Paths]:
        return [getattr(self, counter) for counter in _COUNTERS]

    def _to_ledger(self, native: Mapping[str, Counts]) -> tuple[Counts, ...]:
        prompt, cached, created, long, output, reasoning, short, uncached, tool_input, total = [
            _first(native, paths) for paths in self._counter_paths
        ]
        if self.created_long:
            created = _either(created, _plus(_either(short, long), _where(short < 0, 0, long)))
            long = _either(long, _where(created == 0, 0, _minus(created, short)))
        if self.uncached:
            prompt = _either(prompt, _where(cached < 0, UNKNOWN, _plus(uncached, cached)))
            cached = _either(cached, _minus(prompt, uncached))
        if self.input_excludes_cache:
            prompt = _plus(_plus(prompt, cached), created)
        if self.tool_input:
            prompt = _plus(prompt, tool_input)
        stated_output = output
        if self.output_excludes_reasoning:
            output = _either(_plus(output, reasoning), reasoning)
        if self.total_settles:
            prompt, output = _settled(
                total, prompt, cached, created, output, stated_output, reasoning
            )
        return prompt, cached, created, long, output, reasoning

    def _to_native(self, *counts: Counts) -> dict[str, Counts]:
        prompt, cached, created, long, output, reasoning = counts
        total = _where(output < 0, UNKNOWN, _plus(prompt, output))
        uncached = _minus(prompt, cached)
        if self.input_excludes_cache:
            prompt = _minus(prompt, _or_zero(cached) + _or_zero(created))
        if self.output_excludes_reasoning:
            output = _minus(output, _or_zero(reasoning))
        values = (prompt, cached, created, long, output, reasoning)
        derived = (_minus(created, long), uncached, UNKNOWN, total)
        pairs = zip(self._counter_paths, values + derived, strict=True)
        return {paths[0]: value for paths, value in pairs if paths}


def _settled(*counts: Counts) -> tuple[Counts, Counts]:
    """Input and output, corrected where the total shows what they leave out or count twice."""
    total, prompt, cached, created, output, stated_output, reasoning = counts
    generated = _minus(total, prompt)
    gap = _where(output < 0, 0, _or_zero(_minus(generated, output)))
    is_reasoning = generated == _plus(stated_output, reasoning)
    is_cache = (gap == created) | (gap == _or_zero(cached) + _or_zero(created))
    left_out = _where(is_cache > is_reasoning, gap, 0)
    # Some servers count thinking in the total and nowhere else.
    is_output = is_reasoning | (generated == stated_output) | ((reasoning < 0) & (gap > left_out))
    output = _where(is_output & (generated >= 0), generated, _either(output, generated))
    return prompt + left_out, output


def _collect(native: Any, tree: Json, found: dict[str, int], name: str) -> None:
    if type(native) is not dict and not isinstance(native, Mapping):
        raise InputError(f"{name} is a {type(native).__name__}, not an object")
    for key, value in native.items():
        if value is not None and (branch := tree.get(key)) is not None:
            if type(branch) is str:
                found[branch] = count(value, branch)
            else:
                _collect(value, branch, found, key)


def _first(native: Mapping[str, Counts], paths: Paths) -> Counts:
    """One counter. A gateway may fill in 0 under one of its names, so a positive count wins."""
    result = None
    for path in paths:
        if (value := native.get(path)) is not None:
            result = (
                value if result is None else _where((result <= 0) & (value >= 0), value, result)
            )
    return UNKNOWN if result is None else result


def _where(condition: Counts, then: Counts, otherwise: Counts) -> Counts:
    if type(condition) is bool:
        return then if condition else otherwise
    return np.where(condition, then, otherwise)


def _either(value: Counts, fallback: Counts) -> Counts:
    return _where(value < 0, fallback, value)


def _or_zero(value: Counts) -> Counts:
    return _where(value < 0, 0, value)


def _plus(whole: Counts, part: Counts) -> Counts:
    """Unknown if `whole` is; an absent `part` adds nothing."""
    return _where((whole < 0) | (part < 0), whole, whole + part)


def _minus(whole: Counts, part: Counts) -> Counts:
    return _where((part < 0) | (part > whole), UNKNOWN, whole - part)
