"""Langfuse's trace downloads and observation exports."""

import re
from functools import lru_cache
from typing import Any

from msgspec import Struct

from cacheworth.adapters.meter import OTHER_RATES, UNCOUNTED, asked_tier
from cacheworth.adapters.wire import dig, label
from cacheworth.readers.exchange import embedded
from cacheworth.readers.formats.span_attributes import flattened
from cacheworth.readers.formats.span_reader import SpanReader
from cacheworth.readers.limits import Count
from cacheworth.readers.log import Json
from cacheworth.readers.rounds import Cost, Role, Round, checked, cost_text, total
from cacheworth.readers.times import Moment, to_seconds

_USAGE_TYPES = (
    ("total", "^total"),
    ("long", "1h|12h"),
    ("short", "5m|30m"),
    ("created", "cache.?(creat|writ)"),
    ("cached", "cache(?!.?miss)"),
    ("reasoning", "reasoning|thought"),
    ("input", "^(input|prompt)(.?tokens?(.?count)?|_flex|_priority)?$"),
    ("output", "^(output|completion|candidates)(.?tokens?(.?count)?|_flex|_priority)?$"),
    ("more input", "^input_|^tool.?use.?prompt"),
    ("more output", "^output_"),
)
"""Langfuse lets each integration name its counts. The first pattern that a name fits decides."""


class Observation(Struct, rename="camel"):
    type: str
    id: str | None = None
    trace_id: str | None = None
    parent_observation_id: str | None = None
    session_id: str | None = None
    name: str | None = None
    level: str | None = None
    start_time: Moment = None
    completion_start_time: Moment = None
    end_time: Moment = None
    model: str | None = None
    provided_model_name: str | None = None
    model_parameters: Any = None
    usage_details: Any = None
    usage: Any = None
    cost_details: Any = None
    total_cost: Cost | None = None
    calculated_total_cost: Cost | None = None
    metadata: Any = None


class Langfuse(SpanReader):
    name = "langfuse"

    @staticmethod
    def recognises(record: Json) -> bool:
        if "observations" in record:
            return any("type" in observation for observation in record["observations"])
        if record.get("type") == "GENERATION":
            return True
        return "type" in record and not record.keys().isdisjoint(
            ("parentObservationId", "parent_observation_id", "usageDetails")
        )

    def take(self, record: dict[str, Any]) -> None:
        session = label(record, "trace", "sessionId") or label(record, "sessionId")
        for fields in record.get("observations", [record]):
            with self.log.skipping_faults():
                observation = checked({_camel(key): fields[key] for key in fields}, Observation)
                attributes = embedded(embedded(observation.metadata).get("attributes"))
                call = _completed(self.call_of(flattened(attributes)), observation)
                call.conversation = observation.session_id or session or call.conversation
                place = observation.trace_id, observation.id, observation.parent_observation_id
                self.add(call, *place)


def _completed(call: Round, observation: Observation) -> Round:
    """`call` is from the span that the observation was made of, if any. Its counts come first,
    since Langfuse may have lost the cache's or added them twice."""
    model = observation.model or observation.provided_model_name
    usage = embedded(observation.usage_details) or embedded(observation.usage)
    counts = _counts(usage)
    if observation.type != "GENERATION" or not (model or counts):
        return Round(role=Role.PLAIN_SPAN)
    if call.cached_input_tokens is None and counts.get("cached_input_tokens") is not None:
        call.input_tokens = None
    if call.input_tokens is not None:
        counts.pop("unknown_reason", None)
    call.fill(_rate(usage, observation))
    call.fill(counts)
    call.role, call.model = Role.CALL_SPAN, call.model or model
    call.timestamp = to_seconds(observation.start_time)
    call.first_token_at = to_seconds(observation.completion_start_time)
    call.finished_at = to_seconds(observation.end_time)
    detailed = checked(dig(embedded(observation.cost_details), "total"), Cost | None)
    # Langfuse shows 0 for a model whose price it lacks.
    cost = detailed or observation.total_cost or observation.calculated_total_cost or None
    call.reported_cost = cost_text(cost) or call.reported_cost
    if observation.level == "ERROR":
        call.fail()
    return call


def _rate(usage: Json, observation: Observation) -> dict[str, Any]:
    """What the names of the counts say of the rate. LangChain puts the served tier in them."""
    names = " ".join(key.lower() for key, value in usage.items() if value)
    tier, medium = re.search(r"put_(flex|priority)", names), re.search(r"audio|output_image", names)
    return {
        "service_tier": tier[1] if tier else asked_tier(embedded(observation.model_parameters)),
        "unknown_reason": medium and OTHER_RATES.format(medium[0].removeprefix("output_")),
    }


def _counts(usage: Json) -> dict[str, Any]:
    """Langfuse's counts exclude one another, unless their total shows otherwise."""
    found: dict[str, int] = {}
    for key, value in usage.items():
        if value is None or not (kind := _usage_type(key)):
            continue
        if kind.startswith("more"):
            found[kind] = found.get(kind, 0) + (checked(value, Count) if type(value) is int else 0)
        else:
            found[kind] = max(found.get(kind, 0), checked(value, Count))
    if "input" not in found or not any(found.values()):
        return {}
    if "long" in found or "short" in found:
        found["created"] = max(
            found.get("created", 0), found.get("long", 0) + found.get("short", 0)
        )
    cache, reasoning = found.get("cached", 0) + found.get("created", 0), found.get("reasoning", 0)
    gap = found.get("total", -1) - found["input"] - found.get("output", 0)
    more_input, more_output = found.get("more input", 0), found.get("more output", 0)
    if "total" not in found or gap == cache + reasoning + more_input + more_output:
        found["input"] += more_input
        if more_output:
            found["output"] = found.get("output", 0) + more_output
        gap -= more_input + more_output
    cache_inside = gap in {0, reasoning} and cache <= found["input"]
    reasoning_inside = gap in {0, cache} and reasoning <= found.get("output", 0)
    return {
        "input_tokens": found["input"] + (0 if cache_inside else cache),
        "cached_input_tokens": found.get("cached"),
        "cache_created_tokens": found.get("created"),
        "cache_created_long_tokens": found.get("long", 0 if "short" in found else None),
        "output_tokens": total(found.get("output"), 0 if reasoning_inside else reasoning),
        "reasoning_tokens": found.get("reasoning"),
        "unknown_reason": UNCOUNTED
        if _is_uncounted(usage, found, gap - cache - reasoning)
        else None,
    }


def _is_uncounted(usage: Json, found: dict[str, int], rest: int) -> bool:
    """Given no total, Langfuse adds up every count, even those that repeat one another."""
    summed = sum(value for key, value in usage.items() if type(value) is int and key != "total")
    return rest > 0 and "output" in found and summed != found["total"]


@lru_cache(maxsize=1024)
def _usage_type(key: str) -> str | None:
    kinds = (kind for kind, name in _USAGE_TYPES if re.search(name, key.lower()))
    return None if "cost" in key.lower() else next(kinds, None)


@lru_cache(maxsize=1024)
def _camel(name: str) -> str:
    return re.sub("_([a-z])", lambda letter: letter[1].upper(), name)
