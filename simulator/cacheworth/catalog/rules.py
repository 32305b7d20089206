"""How a model's cache behaves, as the price table states it. None is unknown."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveInt

from cacheworth.model.written import Seconds, Written

Moment = Literal["first_token", "completion"]


class MarkRules(Written):
    """A cache whose entries are written only at marks."""

    minimum_tokens: NonNegativeInt | None = None
    short_ttl: Seconds
    long_ttl: Seconds | None = None
    max_marks: PositiveInt = 4
    lookback: PositiveInt = 20
    """Positions that a mark sees, its own included."""
    automatic: bool = False
    """The provider marks the latest message unasked."""
    readable_at: Moment = "first_token"
    renewal: Literal["own", "short", "request", "none"] = "own"
    """The TTL that a hit restarts: the entry's own, the short one or the hitting request's."""
    long_marks_first: bool = True
    """A long mark after a short one is refused."""
    long_mark_rewrites_short: bool = False
    """A new long entry cannot be built on a short one: its tokens are written again."""
    merges_tool_runs: bool = False
    """A run of tool calls, or of tool results, is one lookback position."""
    in_batches: bool = True


class IntervalRules(Written):
    """A best-effort cache that stores every prompt unasked, in steps of a fixed size."""

    minimum_tokens: NonNegativeInt | None = None
    step_tokens: PositiveInt | None = None
    ttl: Seconds | None = None
    """The documented idle lifetime."""
    readable_at: Moment = "first_token"
    hit_rates: str | None = None
    """The name of the observed hit rates that apply."""


class ResourceRules(Written):
    """Named cache resources, paid for by the hour."""

    minimum_tokens: NonNegativeInt | None = None
    minimum_ttl: Seconds | None = None
    default_ttl: Seconds = 3600
    creation_billed: bool | None = None
    """Creating one also costs its tokens at the input price."""


class CacheRules(Written):
    """The mechanisms a model offers. With none of them, its caching is unknown."""

    marks: MarkRules | None = None
    interval: IntervalRules | None = None
    resource: ResourceRules | None = None
    source: str | None = None
    checked: str | None = None
