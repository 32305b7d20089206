"""How caches and clients were seen to behave, where documentation promises nothing."""

import tomllib
from functools import cache
from importlib.resources import files

from pydantic import Field

from cacheworth.model.written import Seconds, Written


class HitRates(Written):
    """The share of cached tokens that a best-effort cache serves, by how long they lay idle."""

    idle_limits: tuple[Seconds, ...]
    rates: tuple[float, ...]
    rounds: tuple[int, ...]
    """The sample behind each rate."""
    step_tokens: int | None = None
    """The steps that reads were seen to take, where they differ from the documented ones."""
    odds_spread: float
    """A result's range multiplies and divides the odds of a hit by this."""
    source: str


class Client(Written):
    """A ready-made client, whose prompts behave alike from one user to the next."""

    title: str
    shared_prefix_tokens: dict[str, int] = Field(default_factory=dict)
    """For each agent, its tools and instructions as read at a warm start."""
    starts_warm: bool = False
    """That prefix is usually cached before a conversation begins."""
    prompt_limits: tuple[int, ...] = ()
    lost_shares: tuple[float, ...] = (0.0,)
    """The share of history rewritten inside the TTL: for prompts up to each limit, then above."""
    lost_spread: float = 1
    """A result's range reaches from no loss to this many times as much."""
    trim: float = 0
    """The share by which a prompt may shrink and still continue the one before."""
    grace: Seconds = 0
    """How far past its TTL an entry is still found, by this client's log times."""
    intact_across_expiry: float | None = None
    hit_rates: dict[str, HitRates] = Field(default_factory=dict)
    """In place of the general rates of the same name."""
    ttl_settings: dict[str, str] | None = None
    """For each agent, what the client's user sets to choose a TTL."""
    source: str


class Observed(Written):
    hit_rates: dict[str, HitRates]
    clients: dict[str, Client]


@cache
def observed() -> Observed:
    text = (files("cacheworth_pricing") / "observed.toml").read_text(encoding="utf-8")
    return Observed.validated(tomllib.loads(text), "observed.toml")
