"""The life of explicit cache resources, as the client that creates them sees it."""

from typing import Any, Final, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cacheworth.engine.compiled import kernel, step
from cacheworth.engine.resource_faults import FAULTS, draws, faults_by_round
from cacheworth.model.arrays import UNKNOWN, Bools, Floats, Ints
from cacheworth.model.context_cache import ContextCache

ENTRIES_PER_WORKER: Final = 8
SUPPRESSION_SECONDS: Final = 60.0
OPTIONAL_CREATION_SECONDS: Final = 5.0
HANDLE_REJECTED: Final = (400, 403, 404)
TOO_SMALL: Final = 400

STATUSES: Final = ("disabled", "below_minimum", "created", "reused", "fallback")
_DISABLED, _BELOW_MINIMUM, _CREATED, _REUSED, _FALLBACK = range(len(STATUSES))
ERROR_CODES: Final = ("LLM_CACHE_REQUIRED", "LLM_CACHE_USAGE_UNCONFIRMED")
_CACHE_REQUIRED, _USAGE_UNCONFIRMED = 1, 2


class ResourceRounds(NamedTuple):
    """Rounds in time order."""

    start: Floats
    identity: Ints
    """Equal where endpoint, provider, model, credential and prefix are."""
    prefix_tokens: Ints
    prefix_chars: Ints
    minimum_tokens: Ints
    """The provider refuses to store a shorter prefix."""
    required: Bools
    number: Ints
    """The round's place in the trace, from 1, by which faults are scripted and drawn."""


class ResourceOutcome(NamedTuple):
    """One entry for each attempt. A round's attempts are adjacent, and the last one settles it."""

    round: Ints
    """An index into the `ResourceRounds`."""
    kind: "pd.Categorical[str]"
    """`call`, or `failed` if the client got no answer that it accepts."""
    free: Bools
    """The generation was rejected or never sent. Storage booked here is still owed."""
    usage_unknown: Bools
    """The generation failed, and may have been billed for any part of its tokens."""
    cached_tokens: Ints
    created_tokens: Ints
    """`UNKNOWN` where the provider may have allocated a resource without the client hearing."""
    storage_seconds: Floats
    """NaN unless a resource is booked on this attempt."""
    cache_status: "pd.Categorical[str]"
    error_code: "pd.Categorical[str]"
    http_status: Ints
    """Of the failed generation, else of the rejected creation, else `UNKNOWN`."""


class _Client(NamedTuple):
    enabled: bool
    ttl: float
    timeout: float
    failover: bool


_CALL: Final = np.dtype(
    [
        ("start", "f8"),
        ("identity", "i8"),
        ("tokens", "i8"),
        ("worker", "i8"),
        ("worker_life", "f8"),
        ("creation_allowance", "f8"),
        ("passes_heuristic", "?"),
        ("too_small", "?"),
        ("required", "?"),
    ]
)
_ENTRY: Final = np.dtype(
    [("identity", "i8"), ("until", "f8"), ("used", "i8"), ("http", "i2"), ("has_handle", "?")]
)
_ATTEMPT: Final = np.dtype(
    [
        ("round", "i8"),
        ("cached", "i8"),
        ("created", "i8"),
        ("http", "i2"),
        ("status", "i1"),
        ("error", "i1"),
        ("booked", "?"),
        ("failed", "?"),
        ("free", "?"),
        ("unknown", "?"),
    ]
)
_Record = Any


def run_resources(rounds: ResourceRounds, settings: ContextCache, seed: int) -> ResourceOutcome:
    """Send each round through its worker: find or create the resource, generate, recover."""
    faults = faults_by_round(rounds.number, settings, seed)
    retries = np.count_nonzero(faults["rejection_status"]) + np.count_nonzero(
        faults["failure_status"]
    )
    attempts = np.zeros(len(faults) + retries, _ATTEMPT)
    entries = np.zeros((settings.workers, ENTRIES_PER_WORKER), _ENTRY)
    entries["until"] = -np.inf
    client = _Client(
        settings.enabled, float(settings.ttl), float(settings.timeout), settings.failover
    )
    calls = _calls(rounds, settings, seed)
    lives = np.zeros(settings.workers)
    count = _replay(calls, faults, np.zeros(1, FAULTS), client, entries, lives, attempts)
    return _outcome(attempts[:count], client.ttl)


def _calls(rounds: ResourceRounds, settings: ContextCache, seed: int) -> NDArray[np.void]:
    calls = np.zeros(len(rounds.start), _CALL)
    calls["start"], calls["identity"] = rounds.start, rounds.identity
    calls["tokens"], calls["required"] = rounds.prefix_tokens, rounds.required
    calls["passes_heuristic"] = rounds.prefix_chars >= settings.cache_min_prefix_chars
    calls["too_small"] = rounds.prefix_tokens < np.maximum(rounds.minimum_tokens, 1)
    optional = min(OPTIONAL_CREATION_SECONDS, settings.timeout / 4)
    calls["creation_allowance"] = np.where(rounds.required, settings.timeout / 2, optional)
    if settings.dispatch == "random":
        calls["worker"] = draws(rounds.number, seed, "worker") * settings.workers
    else:
        calls["worker"] = np.arange(len(calls)) % settings.workers
    if settings.restart_every is not None:
        calls["worker_life"] = (rounds.start - rounds.start[:1]) // settings.restart_every
    return calls


def _outcome(attempts: NDArray[np.void], ttl: float) -> ResourceOutcome:
    return ResourceOutcome(
        round=attempts["round"].copy(),
        kind=_labels(attempts["failed"].astype(np.int8), ("call", "failed")),
        free=attempts["free"].copy(),
        usage_unknown=attempts["unknown"].copy(),
        cached_tokens=attempts["cached"].copy(),
        created_tokens=attempts["created"].copy(),
        storage_seconds=np.where(attempts["booked"], ttl, np.nan),
        cache_status=_labels(attempts["status"], STATUSES),
        error_code=_labels(attempts["error"] - 1, ERROR_CODES),
        http_status=np.where(attempts["http"], attempts["http"], UNKNOWN).astype(np.int64),
    )


def _labels(codes: NDArray[np.int8], names: tuple[str, ...]) -> "pd.Categorical[str]":
    return pd.Categorical.from_codes(codes, pd.Index(names))


@kernel
def _replay(
    calls: NDArray[np.void],
    faults: NDArray[np.void],
    no_fault: NDArray[np.void],
    client: _Client,
    entries: NDArray[np.void],
    lives: Floats,
    attempts: NDArray[np.void],
) -> int:
    """Fill `attempts` and return their number."""
    row = 0
    for index in range(len(calls)):
        call, fault = calls[index], faults[index]
        own = entries[call["worker"]]
        if fault["restart"] or lives[call["worker"]] != call["worker_life"]:
            lives[call["worker"]] = call["worker_life"]
            for entry in own:
                entry["until"] = -np.inf
        first, now, unanswered = row, call["start"], True
        while unanswered:
            row, now, unanswered = _request(call, fault, client, own, attempts, row, now)
            fault = no_fault[0]  # A fault strikes once, so the retry ends the loop.
            if unanswered and client.failover:
                row, unanswered = _fail_over(call, client, attempts, row), False
        for place in range(first, row):
            attempts[place]["round"] = index
    return row


@step
def _request(
    call: _Record,
    fault: _Record,
    client: _Client,
    entries: NDArray[np.void],
    attempts: NDArray[np.void],
    row: int,
    now: float,
) -> tuple[int, float, bool]:
    """All that happens within one deadline: the next free row, the time, and whether the client
    must try again."""
    attempt, deadline = attempts[row], now + client.timeout
    entry = entries[_slot(entries, call["identity"], now)]
    cached = False
    if client.enabled and call["passes_heuristic"]:
        entry["used"] = row
        now = _obtain(entry, call, fault, client.ttl, attempt, now)
        cached = entry["has_handle"]
    else:
        attempt["status"] = _BELOW_MINIMUM if client.enabled else _DISABLED

    if cached and fault["rejection_status"]:
        attempt["failed"] = attempt["free"] = True
        attempt["http"] = fault["rejection_status"]
        now = min(now + fault["rejection_seconds"], deadline)
        if fault["rejection_status"] not in HANDLE_REJECTED:
            return row + 1, now, True
        entry["until"], cached = -np.inf, False
        if not call["required"]:
            if now >= deadline:
                return row + 1, now, True
            row += 1
            attempt = attempts[row]
            attempt["status"] = _FALLBACK

    if call["required"] and not cached:
        attempt["failed"] = attempt["free"] = True
        attempt["error"] = _CACHE_REQUIRED
    elif fault["failure_status"]:
        attempt["failed"] = attempt["unknown"] = True
        attempt["http"], attempt["cached"] = fault["failure_status"], UNKNOWN
        return row + 1, min(now + fault["failure_seconds"], deadline), True
    elif cached:
        attempt["cached"] = UNKNOWN if fault["unconfirmed"] else call["tokens"]
        if fault["unconfirmed"] and call["required"]:
            attempt["failed"], attempt["error"] = True, _USAGE_UNCONFIRMED
    return row + 1, now, False


@step
def _slot(entries: NDArray[np.void], identity: int, now: float) -> int:
    """The identity's entry, else an expired one, else the one used least recently."""
    spare, spare_used = 0, np.inf
    for slot in range(len(entries)):
        entry = entries[slot]
        if entry["until"] > now and entry["identity"] == identity:
            return slot
        used = entry["used"] if entry["until"] > now else -1
        if used < spare_used:
            spare, spare_used = slot, used
    return spare


@step
def _obtain(
    entry: _Record, call: _Record, fault: _Record, ttl: float, attempt: _Record, now: float
) -> float:
    """Make `entry` the call's own, creating a resource unless it already is. Returns the time."""
    if entry["until"] > now and entry["identity"] == call["identity"]:
        attempt["status"] = _REUSED if entry["has_handle"] else _FALLBACK
        attempt["http"] = entry["http"]
        return now
    now += float(min(fault["creation_seconds"], call["creation_allowance"]))
    entry["identity"], entry["has_handle"] = call["identity"], False
    entry["until"], attempt["status"] = now + SUPPRESSION_SECONDS, _FALLBACK
    if fault["creation_lost"] or fault["creation_seconds"] > call["creation_allowance"]:
        attempt["booked"], attempt["created"] = True, UNKNOWN
    elif fault["creation_status"]:
        attempt["http"] = fault["creation_status"]
    elif call["too_small"]:
        attempt["http"] = TOO_SMALL
    else:
        attempt["booked"], attempt["created"] = True, call["tokens"]
        entry["has_handle"], entry["until"], attempt["status"] = True, now + ttl, _CREATED
    entry["http"] = attempt["http"]
    return now


@step
def _fail_over(call: _Record, client: _Client, attempts: NDArray[np.void], row: int) -> int:
    """Another provider takes the full request, which strict mode forbids."""
    if call["required"]:
        attempts[row - 1]["error"] = _CACHE_REQUIRED
        return row
    attempts[row]["status"] = _FALLBACK if client.enabled else _DISABLED
    return row + 1
