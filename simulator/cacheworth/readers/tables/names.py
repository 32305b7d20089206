"""What a column holds, judged by its name."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Final

from cacheworth.model.errors import InputError

_SPELLINGS: Final = {
    "input_tokens": "input_tokens prompt_tokens prompt_token_count tokens_prompt input_token_count"
    " total_input_tokens input_tokens_total tokens_input tokens_in in_tokens input_token"
    " num_input_tokens n_input_tokens n_context_tokens_total",
    "cached_input_tokens": "cached_input_tokens cache_read_input_tokens cached_tokens"
    " prompt_tokens_details.cached_tokens input_tokens_details.cached_tokens input_cached_tokens"
    " cached_content_token_count prompt_cache_hit_tokens tokens_cached cached_prompt_tokens"
    " cache_read_tokens cache_read_input_token_count cache_hit_tokens cache_read cache_reads"
    " tokens_cache_read input_cache_read cached_input cached",
    "cache_created_tokens": "cache_created_tokens cache_creation_input_tokens cache_write_tokens"
    " cache_write_input_tokens cache_write_input_token_count cache_creation_tokens"
    " prompt_tokens_details.cache_write_tokens input_tokens_details.cache_write_tokens"
    " cache_written_tokens tokens_cache_write input_cache_write cache_write cache_writes"
    " cache_creation cache_create",
    "cache_created_long_tokens": "cache_created_long_tokens ephemeral_1h_input_tokens"
    " cache_creation.ephemeral_1h_input_tokens cache_write_1h_tokens cache_write_1h"
    " cache_creation_1h_tokens input_tokens_details.cache_write_tokens_details.ttl_12h_tokens"
    " cache_creation_1h_input_tokens cache_creation_input_tokens_1h cache_creation_tokens_1h"
    " cache_write_tokens_1h cache_creation_1h ttl_12h_tokens cache_write_12h_tokens"
    " cache_write_12h",
    "cache_created_short_tokens": "cache_created_short_tokens ephemeral_5m_input_tokens"
    " cache_creation.ephemeral_5m_input_tokens cache_write_5m_tokens cache_write_5m"
    " cache_creation_5m_tokens cache_creation_5m_input_tokens cache_creation_input_tokens_5m"
    " cache_creation_tokens_5m cache_write_tokens_5m cache_creation_5m ttl_30m_tokens",
    "uncached_input_tokens": "uncached_input_tokens prompt_cache_miss_tokens uncached_tokens"
    " input_uncached_tokens input_tokens_no_cache",
    "tool_input_tokens": "tool_use_prompt_token_count",
    "output_tokens": "output_tokens completion_tokens candidates_token_count tokens_completion"
    " output_token_count total_output_tokens tokens_output tokens_out out_tokens output_token"
    " generated_tokens response_tokens num_output_tokens n_output_tokens n_generated_tokens_total",
    "reasoning_tokens": "reasoning_tokens thoughts_token_count tokens_reasoning thinking_tokens"
    " completion_tokens_details.reasoning_tokens output_tokens_details.reasoning_tokens"
    " output_tokens_details.thinking_tokens reasoning_output_tokens thoughts_tokens",
    "total_tokens": "total_tokens total_token_count tokens_total",
    "web_search_requests": "web_search_requests server_tool_use.web_search_requests"
    " web_search_count",
    "calls": "summed_calls num_model_requests api_requests num_requests n_requests request_count"
    " requests calls",
    "request_id": "request_id generation_id response_id message_id call_id completion_id id",
    "timestamp": "timestamp timestamp_utc start_time started_at request_time request_start"
    " created_at created date_time datetime_utc time_utc event_time ts timestamp_ms epoch"
    " date date_utc usage_date day time",
    "time_of_day": "time time_utc",
    "first_token_at": "first_token_at completion_start_time",
    "finished_at": "finished_at end_time ended_at completed_at",
    "conversation": "conversation conversation_id session_id session thread_id thread chat_id",
    "model": "model model_permaslug model_name model_id model_version model_slug llm_model llm"
    " response_model request_model engine",
    "provider": "provider provider_name custom_llm_provider llm_provider",
    "host": "host_provider provider_name upstream_provider",
    "agent": "agent",
    "kind": "kind",
    "cache_status": "cache_status",
    "currency": "currency",
    "reported_cost": "reported_cost cost_total total_cost cost_usd total_cost_usd cost spend"
    " spend_usd response_cost billed_cost amount_usd",
    "service_tier": "service_tier traffic_type tier",
    "batch": "batch is_batch",
    "speed": "speed",
    "region": "inference_geo",
    "request_ttl": "request_ttl cache_ttl cache_ttl_seconds ttl ttl_seconds",
    "storage_seconds": "storage_seconds",
    "cache_resource": "cache_resource",
    "app": "app app_name application",
    "scope": "scope prompt_cache_key workspace_id api_key_name api_key_id api_key key_name",
}
"""For each role, the names that a column may have, the surest first."""

_BARE_COUNTS: Final = {
    "input_tokens": ("input", "prompt", "in"),
    "output_tokens": ("output", "completion", "out"),
    "reasoning_tokens": ("reasoning", "thoughts"),
    "total_tokens": ("total",),
}
"""Words that as often head text. They are counts only beside a column of cached tokens."""

WRAPPERS: Final = ("usage", "usageMetadata", "metadata", "llm_round", "cache_usage")
"""Keys under which a record may hold its counts."""
DETAILS: Final = (
    *("cache_creation", "server_tool_use", "prompt_tokens_details", "input_tokens_details"),
    *("completion_tokens_details", "output_tokens_details"),
)
"""Keys under which a provider's usage, spread into a record, holds further counts."""
_PREFIX: Final = re.compile(r"(response|message|genai)?(usagemetadata|usage|metadata|llmround|)")

_TEXT_WORDS: Final = frozenset(
    [
        "prompt",
        "prompts",
        "message",
        "messages",
        "response",
        "completion",
        "content",
        "contents",
        "text",
        "body",
        "input",
        "inputs",
        "output",
        "outputs",
        "query",
        "question",
        "answer",
        "reply",
        "system",
        "instructions",
        "request",
        "metadata",
        "error",
        "reasoning",
        "thinking",
        "tools",
        "choices",
        "transcript",
        "payload",
        "history",
        "context",
        "arguments",
    ]
)
_SECRET_WORDS: Final = frozenset(
    [
        "key",
        "apikey",
        "secret",
        "password",
        "passwd",
        "token",
        "authorization",
        "auth",
        "bearer",
        "credential",
        "credentials",
        "cookie",
        "cookies",
        "header",
        "headers",
        "url",
        "jwt",
    ]
)
_LABEL_WORDS: Final = frozenset(
    [
        "id",
        "name",
        "alias",
        "version",
        "type",
        "kind",
        "code",
        "status",
        "category",
        "template",
        "format",
        "effort",
        "count",
    ]
)


def squashed(name: object) -> str:
    """A name without case, spacing or punctuation."""
    return re.sub(r"[^\w€£¥%]|_", "", str(name)).lower()


_NAMES: Final = {role: tuple(map(squashed, names.split())) for role, names in _SPELLINGS.items()}


def spelling(name: object) -> str:
    """`squashed`, and without the path of the object that held the counts."""
    text = squashed(name)
    has_path = "token" in text or re.search(r"(?i)usage(_?metadata)?\.", str(name))
    return _PREFIX.sub("", text.removeprefix("cacheusage"), count=1) if has_path else text


def find_column(name: str, headers: Iterable[str]) -> str | None:
    """The header that a user means by `name`."""
    alike = [header for header in headers if squashed(header) == squashed(name)]
    return name if name in alike else next(iter(alike), None)


def find_roles(headers: Iterable[str], mapping: Mapping[str, str]) -> dict[str, str]:
    """Each role's column: the one that `mapping` names, else the most obvious."""
    headers = list(headers)
    roles = {}
    for ours, theirs in mapping.items():
        if (role := find_column(ours, _SPELLINGS)) is None:
            raise InputError(f"--column {ours}={theirs}: NAME is one of {', '.join(_SPELLINGS)}")
        if (header := find_column(theirs, headers)) is not None:
            roles[role] = header
    free = {spelling(h): h for h in reversed(headers) if h not in roles.values()}
    for role, names in _NAMES.items():
        if role not in roles and (name := next(filter(free.__contains__, names), None)):
            roles[role] = free.pop(name)
    if "cached_input_tokens" in roles:
        for role, names in _BARE_COUNTS.items():
            if role not in roles and (name := next(filter(free.__contains__, names), None)):
                roles[role] = free.pop(name)
    return roles


def is_usage(roles: Mapping[str, str]) -> bool:
    beside = {"output_tokens", "cached_input_tokens", "model", "timestamp"}
    has_input = "input_tokens" in roles or "uncached_input_tokens" in roles
    return has_input and not beside.isdisjoint(roles)


def is_usage_record(record: Mapping[str, Any], mapping: Mapping[str, str] | None = None) -> bool:
    """Whether a JSON object is a row of a usage table."""
    flat = dict(record)
    for key in WRAPPERS:
        if isinstance(inner := record.get(key), Mapping):
            flat |= inner
    scalars = tuple(key for key, value in flat.items() if not isinstance(value, dict | list))
    return _has_usage(scalars, tuple((mapping or {}).items()))


@lru_cache(maxsize=256)
def _has_usage(headers: tuple[str, ...], mapping: tuple[tuple[str, str], ...]) -> bool:
    return is_usage(find_roles(headers, dict(mapping)))


def may_be_private(name: str, *, is_text: bool) -> bool:
    """Whether a column's name says that it holds credentials, or a prompt or an answer."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    words = [word.lower() for word in words]
    if is_text and squashed(name).endswith(("prompt", "message")):
        return True
    if words and words[-1] in _LABEL_WORDS:
        return False
    if words and words[-1] in _SECRET_WORDS:
        return True
    return is_text and not (_TEXT_WORDS | _SECRET_WORDS).isdisjoint(words)
