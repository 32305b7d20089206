"""Everything besides the trace that decides a result. A scenario file has the same keys."""

import hashlib
import json
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field

from cacheworth.model.context_cache import ContextCache
from cacheworth.model.options import Options
from cacheworth.model.policy import PolicySet
from cacheworth.model.workload import Tokens, Workload
from cacheworth.model.written import Seconds, Written, read_toml

Share = Annotated[float, Field(ge=0, le=1)]


def _checked_policy(text: str) -> str:
    PolicySet.parse(text)
    return text.strip()


def _one_or_many(value: object) -> object:
    return [value] if isinstance(value, str) else value


PolicyText = Annotated[str, AfterValidator(_checked_policy)]


class ResponseCache(Written):
    """A cache of whole answers in the client, which spares the call altogether."""

    ttl: Seconds | None = None
    """From when an answer is stored; without it, answers are kept for ever."""


def _switch(value: object) -> object:
    return ({} if value else None) if isinstance(value, bool) else value


class Compaction(Written):
    """Replace a conversation's history by a summary whenever its context reaches a size."""

    at_tokens: Annotated[Tokens, Field(gt=0)]
    summary_tokens: Annotated[Tokens, Field(gt=0)] = 4_000


class Scenario(Written):
    format: Literal[1] = 1
    policy: PolicyText | None = None
    policies: Annotated[tuple[PolicyText, ...], BeforeValidator(_one_or_many)] = ()
    """What `compare` ranks."""
    model: str | None = None
    workloads: tuple[Workload, ...] = ()
    """The traffic, when no trace is given."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0

    prices: Path | None = None
    prices_at: date | None = None
    currency: str | None = None
    exchange_rate: Annotated[Decimal, Field(gt=0)] | None = None

    options: Options = Field(default_factory=Options)
    context_cache: ContextCache = Field(default_factory=ContextCache)
    response_cache: Annotated[ResponseCache | None, BeforeValidator(_switch)] = None
    compaction: Compaction | None = None

    # Assumptions. None takes the default, which each result states with its source.
    shared_prefix_tokens: Tokens | None = None
    output_tokens: Tokens | None = None
    first_token_seconds: Seconds | None = None
    hit_rates: Literal["observed", "documented"] = "observed"
    draw: bool = False
    """Give a best-effort cache one seeded outcome for each round instead of the expected one."""
    implicit_ttl: Annotated[Seconds, Field(gt=0)] | None = None
    minimum_tokens: Tokens | None = None
    intact: Share | None = None
    intact_across_expiry: Share | None = None
    outside_survival: Share = 1
    token_ratio: Annotated[float, Field(gt=0, le=10)] | None = None
    creation_billed: bool = True
    count_tokens: Callable[[str], int] | None = Field(None, exclude=True)

    @classmethod
    def load(cls, source: "Scenario | str | Path | None" = None, **settings: Any) -> "Scenario":
        """A scenario or its file, with those of `settings` that are not None in place."""
        if isinstance(source, str | Path):
            source = cls._from_file(Path(source))
        given = {name: value for name, value in settings.items() if value is not None}
        if source is not None and not given:
            return source
        return cls.validated({**dict(source or ()), **given}, "bad option")

    @classmethod
    def _from_file(cls, path: Path) -> Self:
        scenario = cls.validated(read_toml(path), str(path))._with_own_models()
        if scenario.prices is None:
            return scenario
        return scenario.model_copy(update={"prices": path.parent / scenario.prices})

    def _with_own_models(self) -> Self:
        """Where workloads name other models, a file's `model` is only the default for the rest."""
        keys = ("model", "subagent_model")
        named = {getattr(workload, key, None) for workload in self.workloads for key in keys}
        if not named - {None, self.model}:
            return self
        filled = [w.model_copy(update={"model": w.model or self.model}) for w in self.workloads]
        return self.model_copy(update={"workloads": tuple(filled), "model": None})

    def under(self, policy: PolicySet) -> Self:
        return self.model_copy(update={"policy": str(policy)})

    def settings(self) -> dict[str, Any]:
        """What differs from the defaults, as plain values."""
        return self.model_dump(mode="json", exclude_defaults=True)

    @property
    def config_hash(self) -> str:
        """Leaves out defaults, so that a new key with a default changes no existing hash."""
        settings = self.settings()
        if self.prices is not None:  # The same rates are the same configuration wherever they lie.
            settings["prices"] = json.dumps(read_toml(self.prices), sort_keys=True, default=str)
        return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
