"""A table's token counts in the ledger's terms, whatever its own counts include."""

from collections.abc import Mapping
from typing import Final

import numpy as np
import pandas as pd

from cacheworth.model.arrays import UNKNOWN, Bools, Ints
from cacheworth.model.usage import UsageColumns
from cacheworth.readers.options import ReadOptions
from cacheworth.readers.tables.cells import counts, labels_of
from cacheworth.readers.tables.names import spelling, squashed
from cacheworth.readers.tables.table import Table

COUNT_ROLES: Final = (
    *UsageColumns._fields,
    "cache_created_short_tokens",
    "uncached_input_tokens",
    "tool_input_tokens",
    "total_tokens",
)

_WHOLE_PROMPTS: Final = frozenset(
    ["prompttokens", "prompttokencount", "tokensprompt", "totalinputtokens", "inputtokenstotal"]
)
_BESIDE_WHOLE_INPUT: Final = frozenset(
    [
        *("cachedinputtokens", "cachecreatedtokens"),  # the ledger's own
        *("inputtokensdetailscachedtokens", "inputcachedtokens"),  # OpenAI's
    ]
)
_BESIDE_NET_INPUT: Final = frozenset(
    [
        *("cachereadinputtokens", "cachecreationinputtokens"),  # Anthropic's
        *("cachewriteinputtokens", "cachereadinputtokencount"),  # Bedrock's
    ]
)
_CONVINCING_SHARE: Final = 0.1
"""Fewer impossible rows than this may be typing errors, and settle nothing."""


class Counts:
    """The count columns of a table; a role that it lacks is unknown on every row."""

    def __init__(self, table: Table, roles: Mapping[str, str], options: ReadOptions) -> None:
        self.table, self.roles, self.options = table, roles, options
        self._read = {role: counts(table, roles[role]) for role in COUNT_ROLES if role in roles}

    def __getitem__(self, role: str) -> Ints:
        return self._read[role] if role in self._read else np.full(len(self.table), UNKNOWN)

    def usage(self) -> dict[str, Ints]:
        """The counts that the table has, by the ledger's names."""
        found = {name: self._read[name] for name in UsageColumns._fields if name in self._read}
        found |= self._writes()
        created = found.get("cache_created_tokens", self["cache_created_tokens"])
        found["input_tokens"] = self._prompt(created)
        if "tool_input_tokens" in self._read:
            found["input_tokens"] = _plus(found["input_tokens"], self["tool_input_tokens"])
        if "reasoning_tokens" in self._read:
            found["output_tokens"] = self._output(found["input_tokens"])
        return found

    def uncounted(self, usage: Mapping[str, Ints]) -> Bools:
        """The rows whose total holds more than `usage` does, such as unreported thinking."""
        prompt, output = usage["input_tokens"], usage.get("output_tokens", self["output_tokens"])
        rest = self["total_tokens"] - prompt - output
        read, written = (
            np.maximum(self[f"{n}_tokens"], 0) for n in ("cached_input", "cache_created")
        )
        # Some tools add the cache's tokens to a total that already holds them.
        is_cache = (rest == read + written) | (rest == written)
        return np.asarray((prompt >= 0) & (output >= 0) & (rest > 0) & ~is_cache)

    def _writes(self) -> dict[str, Ints]:
        if "cache_created_short_tokens" not in self._read:
            return {}
        created, long = self["cache_created_tokens"], self["cache_created_long_tokens"]
        short = self["cache_created_short_tokens"]
        created = np.where(created < 0, np.maximum(_plus(short, long), long), created)
        rest = np.where((short >= 0) & (short <= created), created - short, UNKNOWN)
        return {
            "cache_created_tokens": created,
            "cache_created_long_tokens": np.where(long < 0, rest, long),
        }

    def _prompt(self, created: Ints) -> Ints:
        cached = self["cached_input_tokens"]
        if "input_tokens" not in self._read:
            uncached = _plus(self["uncached_input_tokens"], cached)
            # The ledger's own uncached count holds the writes; other tools' do not.
            return uncached if self._spelled(_BESIDE_WHOLE_INPUT) else _plus(uncached, created)
        stated, includes = self["input_tokens"], self.options.input_includes_cached
        if includes is None and "total_tokens" not in self._read and self._convention():
            includes = True
        if includes:
            return stated
        cache = np.maximum(cached, 0) + np.maximum(created, 0)
        excluded = True if includes is False else self._excluded(cache)
        return _plus(stated, cache * excluded)

    def _excluded(self, cache: Ints) -> Bools:
        """The rows whose input count leaves out `cache`, their cached and written tokens."""
        stated, total = self["input_tokens"], self["total_tokens"]
        matters = (cache > 0) & (stated >= 0) & self.table.usable
        generated, reasoning = self["output_tokens"], np.maximum(self["reasoning_tokens"], 0)
        rest = np.where((total >= 0) & (generated >= 0), total - stated - generated, UNKNOWN)
        outside = (rest == cache) | (rest == cache + reasoning)
        uncached = self["uncached_input_tokens"]
        inside = (uncached >= 0) & (uncached < stated) & (stated <= uncached + cache)
        if (convention := self._convention()) is not None:
            return matters & ((outside & (rest != reasoning)) if convention else ~inside)
        # Some tools add up a total from input and output alone, so this sign yields to names.
        inside |= ((rest == 0) | (rest == reasoning)) & ~outside
        excluded = np.zeros(len(stated), np.bool_)
        for rows in self._by_vendor(matters):
            overfull = np.count_nonzero(cache[rows] > stated[rows])
            if overfull >= _CONVINCING_SHARE * len(rows) or (
                outside[rows].any() and not inside[rows].any()
            ):
                excluded[rows] = True
            elif inside[rows].any():
                excluded[rows] = outside[rows]
            else:
                raise self.table.error(
                    rows[0],
                    f"nothing shows whether {self.roles['input_tokens']} includes the cached "
                    "tokens; say which with --input-includes-cached or --input-excludes-cached "
                    "(input_includes_cached= in Python)",
                )
        return excluded

    def _convention(self) -> bool | None:
        """Whether input includes cached tokens, going by whose column names these are."""
        header = self.roles["input_tokens"]
        if spelling(header) in _WHOLE_PROMPTS or squashed(header).startswith("genai"):
            return True
        if spelling(header) not in {"inputtokens", "inputtokencount"}:
            return None
        whole, net = self._spelled(_BESIDE_WHOLE_INPUT), self._spelled(_BESIDE_NET_INPUT)
        return whole if whole != net else None

    def _spelled(self, names: frozenset[str]) -> bool:
        cache_roles = ("cached_input_tokens", "cache_created_tokens")
        return any(spelling(self.roles.get(role)) in names for role in cache_roles)

    def _by_vendor(self, wanted: Bools) -> list[Ints]:
        """Rows by who made the model: a table may copy each provider's counts as they come."""
        rows = np.flatnonzero(wanted)
        if "model" not in self.roles or not len(rows):
            return [rows] if len(rows) else []
        from cacheworth.catalog import Catalog

        models, catalog = labels_of(self.table, self.roles["model"]), Catalog.load()
        resolved = [catalog.resolve(name) for name in (*models.categories, None)]
        vendors = pd.factorize(pd.Series([model and model.vendor for model in resolved]))[0]
        vendor = vendors[models.codes[rows]]
        return [rows[vendor == each] for each in np.unique(vendor)]

    def _output(self, prompt: Ints) -> Ints:
        output, reasoning = self["output_tokens"], self["reasoning_tokens"]
        names = {spelling(self.roles.get(role)) for role in ("output_tokens", "reasoning_tokens")}
        outside = np.full(
            len(output),
            not names.isdisjoint({"candidatestokencount", "thoughts", "thoughtstokencount"}),
        )
        if "total_tokens" in self._read:
            generated = np.where(self["total_tokens"] < 0, UNKNOWN, self["total_tokens"] - prompt)
            outside = (outside | (generated == output + reasoning)) & (generated != output)
        return _plus(output, reasoning * outside)


def _plus(whole: Ints, part: Ints) -> Ints:
    """Unknown where `whole` is; an unknown `part` adds nothing."""
    return np.where(whole < 0, UNKNOWN, whole + np.maximum(part, 0))
