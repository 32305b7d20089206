"""How a client manages explicit cache resources: a scenario's `[context_cache]` table."""

from typing import Annotated, Any, Final, Literal, Self

from pydantic import Field, model_validator

from cacheworth.model.errors import InputError
from cacheworth.model.written import Seconds, Written

FaultKind = Literal[
    "creation_rejected",
    "creation_slow",
    "creation_timeout",
    "creation_lost",
    "creation_invalid",
    "cached_generation_rejected",
    "generation_failed",
    "usage_unconfirmed",
    "worker_restart",
]

_USUAL_STATUS: Final[dict[FaultKind, int]] = {
    "creation_rejected": 400,
    "cached_generation_rejected": 404,
    "generation_failed": 503,
}
_TAKES_TIME: Final = ("creation_slow", "cached_generation_rejected", "generation_failed")


class Fault(Written):
    """Something that goes wrong on the named rounds, on a random share of all rounds, or both."""

    kind: FaultKind
    rounds: tuple[Annotated[int, Field(ge=1, lt=2**63)], ...] = ()
    """Places in the trace, counted from 1."""
    rate: Annotated[float, Field(ge=0, le=1)] | None = None
    status: Annotated[int, Field(ge=400, le=599)] | None = None
    takes: Seconds | None = None
    """The time until the provider answers."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.rounds and self.rate is None:
            raise InputError("a fault needs rounds or a rate")
        if self.status is not None and self.kind not in _USUAL_STATUS:
            raise InputError(f"status applies only to {', '.join(_USUAL_STATUS)}")
        if self.takes is not None and self.kind not in _TAKES_TIME:
            raise InputError(f"takes applies only to {', '.join(_TAKES_TIME)}")
        if self.takes is None and self.kind == "creation_slow":
            raise InputError('creation_slow needs a duration, such as takes = "8s"')
        return self

    @property
    def http_status(self) -> int | None:
        return self.status or _USUAL_STATUS.get(self.kind)


class ContextCache(Written):
    """The client's settings. The provider's token minimum and prices come from the catalog."""

    enabled: bool = False
    ttl: Annotated[Seconds, Field(gt=0)] = 300
    cache_min_prefix_chars: Annotated[int, Field(ge=0, lt=2**63)] = 8_192
    """The smallest published minimum, 2,048 tokens, at 4 characters a token."""
    cache_required: bool = False
    cache_required_prompt_prefix: str | None = None
    timeout: Annotated[Seconds, Field(gt=0)] = 60
    """The deadline of one request to the provider, cache creation included."""
    workers: Annotated[int, Field(ge=1, le=100_000)] = 1
    dispatch: Literal["round-robin", "random"] = "round-robin"
    restart_every: Annotated[Seconds, Field(gt=0)] | None = None
    failover: bool = False
    """A failed request goes in full to another provider, instead of again to this one."""
    faults: Annotated[tuple[Fault, ...], Field(max_length=1_000)] = ()

    @model_validator(mode="before")
    @classmethod
    def _read_switch(cls, value: Any) -> Any:
        """`context_cache = true` is short for a table that only enables it."""
        return {"enabled": value} if isinstance(value, bool) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.cache_required and not self.enabled:
            raise InputError("cache_required needs enabled = true")
        if self.cache_required_prompt_prefix is not None and not self.cache_required:
            raise InputError("cache_required_prompt_prefix needs cache_required = true")
        return self

    def requires(self, prompt_name: str | None) -> bool:
        """Whether strict mode covers the calls with this name (a trace's `app`)."""
        prefix = self.cache_required_prompt_prefix or ""
        return self.cache_required and (prompt_name or "").startswith(prefix)
