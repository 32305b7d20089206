"""Generation controls, the same for every provider. What is unset changes no request."""

import hashlib
import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Any, Final, Literal, Self, get_args

from pydantic import BeforeValidator, Field, field_validator, model_validator

from cacheworth.model.duration import is_duration, parse_duration
from cacheworth.model.prompts import Level
from cacheworth.model.written import Written

Reasoning = Literal["minimal", "low", "medium", "high", "xhigh", "max"]
Scope = Literal["tools", "system", "conversation"]
Thinking = Literal["off", "adaptive"] | int
"""Off, the model's choice, or a budget in tokens."""

ANSWER_FIELDS: Final = (
    "temperature",
    "top_p",
    "max_tokens",
    "presence_penalty",
    "frequency_penalty",
    "tools",
    "tool_choice",
    "response_format",
    "reasoning",
    "thinking",
)
"""The options that can change a model's answer. Prompt caching changes only its price."""


def _word(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _ttl(value: object) -> object:
    word = _word(value)
    if word in ("short", "long"):
        return word
    if isinstance(word, str) and not is_duration(word):
        raise ValueError(f"{value!r} is not a TTL; write short, long or a duration such as 1h")
    if (seconds := parse_duration(value)) < 1:
        raise ValueError("a TTL is at least 1s")
    return seconds


def _plain_json(value: object) -> object:
    """A copy in JSON's own types. TOML gives fractions as decimals."""

    def number(item: object) -> float:
        if not isinstance(item, Decimal):
            raise ValueError(f"a {type(item).__name__} cannot be sent as JSON")
        return float(item)

    return json.loads(json.dumps(value, default=number))


Ttl = Annotated[Literal["short", "long"] | float, BeforeValidator(_ttl)]
JsonObject = Annotated[dict[str, Any], BeforeValidator(_plain_json)]


class PromptCache(Written):
    """The parts of a prompt that the provider should cache, and for how long.

    `PromptCache()` is tools and system at the short TTL. `scopes` and `ttl` change that, and
    `PromptCache(system="1h", conversation="5m")` gives each scope its own TTL. This is not a cache
    of responses. Calls sent together all miss, so warm a fan-out with one call first.
    """

    scopes: tuple[Scope, ...] = ("tools", "system")
    ttl: Ttl = "short"
    tools: Ttl | None = None
    system: Ttl | None = None
    conversation: Ttl | None = None

    @model_validator(mode="before")
    @classmethod
    def _shorthands(cls, value: Any) -> Any:
        if isinstance(value, bool):
            return {} if value else {"scopes": ()}
        if isinstance(value, Mapping) and any(value.get(scope) for scope in get_args(Scope)):
            return {"scopes": (), **value}
        return value

    @field_validator("scopes", mode="before")
    @classmethod
    def _scope_words(cls, value: Any) -> Any:
        words = value.replace("+", ",").split(",") if isinstance(value, str) else value
        if not isinstance(words, list | tuple | set | frozenset):
            return words
        return sorted({str(_word(word)) for word in words}, reverse=True)

    @classmethod
    def off(cls) -> Self:
        """No caching: no marks, and the field that says so where a provider marks unasked."""
        return cls(scopes=())

    @classmethod
    def of(cls, ttls: Mapping[Level, str | float]) -> Self:
        own = {level.name.lower(): ttl for level, ttl in ttls.items()}
        return cls.validated({"scopes": (), **own}, "prompt_cache")

    @property
    def ttls(self) -> dict[Level, Ttl]:
        """The TTL of each cached level, in the order tools, system, conversation."""
        own = {level: getattr(self, level.name.lower()) for level in Level}
        return {
            level: ttl or self.ttl
            for level, ttl in own.items()
            if ttl or level.name.lower() in self.scopes
        }


class Tool(Written):
    name: str = Field(min_length=1)
    description: str = ""
    parameters: JsonObject = Field(default_factory=lambda: {"type": "object", "properties": {}})


class Options(Written):
    """What a caller asks of a request. An explicit `thinking` wins over `reasoning`."""

    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, ge=0, le=1)
    max_tokens: int | None = Field(None, gt=0)
    presence_penalty: float | None = Field(None, ge=-2, le=2)
    frequency_penalty: float | None = Field(None, ge=-2, le=2)
    tools: tuple[Tool, ...] | None = None
    tool_choice: Annotated[Literal["auto", "none", "required"] | None, BeforeValidator(_word)] = (
        None
    )
    response_format: Literal["json"] | JsonObject | None = None
    """Any JSON, or JSON that follows a schema."""
    reasoning: Reasoning | None = None
    thinking: Thinking | None = None
    prompt_cache: PromptCache | None = None
    """`true` is `PromptCache()` and `false` is `PromptCache.off()`."""

    @field_validator("reasoning", mode="before")
    @classmethod
    def _effort_level(cls, value: object) -> object:
        if _word(value) in ("none", "off"):
            raise ValueError(f'"{_word(value)}" is not an effort level; use thinking = "off"')
        return _word(value)

    @field_validator("thinking", mode="before")
    @classmethod
    def _mode_or_budget(cls, value: object) -> object:
        word = _word(value)
        if isinstance(word, str) and word.isdecimal():
            word = int(word)
        if word in (None, "off", "adaptive") or (type(word) is int and word > 0):
            return word
        raise ValueError('write "off", "adaptive" or a positive budget in tokens')

    def response_cache_key(self) -> str:
        """Equal for two sets of options exactly when one's answer may serve the other."""
        fields = self.model_dump(mode="json", include=set(ANSWER_FIELDS), exclude_none=True)
        return hashlib.sha256(json.dumps(fields).encode()).hexdigest()

    def __hash__(self) -> int:
        # Schemas are dictionaries, which cannot be hashed; equality tells them apart.
        return hash((self.max_tokens, self.reasoning, self.thinking, self.prompt_cache))
