"""When each kind of workload sends its requests, and what they share."""

from dataclasses import replace
from typing import Final

import numpy as np
from numpy.random import Generator

from cacheworth.model.arrays import Floats, Ints
from cacheworth.model.prompts import Level
from cacheworth.model.workload import (
    Agent,
    Arriving,
    Bursting,
    Chat,
    Conversing,
    Rag,
    Steady,
    Traffic,
    Workload,
)
from cacheworth.workloads.conversations import (
    Conversations,
    SharedBlock,
    call_micros,
    digest,
    micros,
)
from cacheworth.workloads.limits import check_rounds
from cacheworth.workloads.script import Script

WEEK: Final = 7 * 86400
USUAL_ARRIVALS: Final = {
    "steady": (5_000, 100_000),
    "rag": (5_000, 100_000),
    "chat": (1_000, 10_000),
    "agent": (100, 500),
}
"""A week's arrivals are held to these bounds: enough for a stable verdict, few enough for a quick
one."""


def lay_out(workload: Workload, label: str, random: Generator) -> list[Conversations]:
    match workload:
        case Steady():
            return [_single_requests(workload, label, random)]
        case Rag():
            return [_rag(workload, label, random)]
        case Chat():
            return [_chat(workload, label, random)]
        case Agent():
            return _agent(workload, label, random)
        case Bursting():
            return [_bursts(workload, label)]


def usual_count(workload: Arriving) -> int:
    fewest, most = USUAL_ARRIVALS[workload.kind]
    return round(min(max(workload.rate * WEEK, fewest), most))


def _arrivals(workload: Arriving, rounds_each: int, random: Generator) -> Floats:
    """When each request or conversation arrives. The first opens the workload."""
    if workload.duration is None:
        count = workload.count or usual_count(workload)
        check_rounds(count * rounds_each)
    else:
        expected = workload.rate * workload.duration
        check_rounds(max(expected, 1) * rounds_each)
        count = int(expected + 10 * expected**0.5 + 10)  # Poisson arrivals overrun the duration.
    poisson = workload.arrivals == "poisson"
    gaps = random.exponential(size=count - 1) if poisson else np.ones(count - 1)
    starts = micros(np.concatenate([[0], np.cumsum(gaps)]) / workload.rate)
    if workload.duration is None:
        return starts
    return starts[starts < np.maximum(micros(workload.duration), 1)]


def _prefix(traffic: Traffic, label: str, variant: Ints | int = 0) -> list[SharedBlock]:
    owner = ("workload", label) if traffic.prefix_id is None else ("id", traffic.prefix_id)
    sizes = {
        Level.TOOLS: traffic.tools_tokens,
        Level.SYSTEM: traffic.prefix_size - traffic.tools_tokens,
    }
    return [
        SharedBlock(digest(owner, level.name, tokens), tokens, level, variant)
        for level, tokens in sizes.items()
        if tokens
    ]


def _plain_script(traffic: Traffic, turns: int) -> Script:
    return Script.of(np.full(turns, traffic.suffix_size), traffic.output_tokens)


def _offsets(traffic: Traffic, script: Script, waits: Floats) -> Floats:
    """When each round starts within its conversation, given the waits between its steps."""
    gaps = np.zeros((len(waits), len(script)))
    gaps[:, 1:] = call_micros(traffic, script)[:-1]
    gaps[:, np.flatnonzero(~script.compacted)[1:]] += waits
    return np.cumsum(gaps, axis=1)


def _single_requests(workload: Arriving, label: str, random: Generator) -> Conversations:
    starts = _arrivals(workload, 1, random)[:, None]
    return Conversations(
        label, workload, _prefix(workload, label), _plain_script(workload, 1), starts
    )


def _rag(workload: Rag, label: str, random: Generator) -> Conversations:
    requests = _single_requests(workload, label, random)
    if not workload.document_tokens:
        return requests
    popularity = np.arange(1.0, workload.documents + 1) ** -workload.skew
    asked = random.choice(workload.documents, len(requests.starts), p=popularity / popularity.sum())
    level = Level[workload.document_level.upper()]
    document = SharedBlock(digest(label, "document"), workload.document_tokens, level, asked)
    return replace(requests, shared=[*requests.shared, document])


def _waits(workload: Conversing, means: Floats, count: int, random: Generator) -> Floats:
    """Log-normal waits with the given means, a row for each of `count` conversations."""
    variance = np.log1p(workload.wait_spread**2)
    return micros(means * random.lognormal(-variance / 2, variance**0.5, (count, len(means))))


def _conversing(
    workload: Conversing, label: str, messages: Ints, arrivals: Floats, waits: Floats
) -> Conversations:
    script = Script.of(messages, workload.output_tokens)
    if workload.compact_at_tokens is not None:
        room = workload.compact_at_tokens - workload.prefix_size
        script = script.compacting(room, workload.summary_tokens)
    starts = arrivals[:, None] + _offsets(workload, script, waits)
    return Conversations(label, workload, _prefix(workload, label), script, starts)


def _chat(workload: Chat, label: str, random: Generator) -> Conversations:
    arrivals = _arrivals(workload, workload.turns, random)
    means = np.full(workload.turns - 1, workload.think_time)
    waits = _waits(workload, means, len(arrivals), random)
    messages = np.full(workload.turns, workload.suffix_size)
    return _conversing(workload, label, messages, arrivals, waits)


def _agent(workload: Agent, label: str, random: Generator) -> list[Conversations]:
    rounds_a_turn = workload.steps + workload.subagents * workload.subagent_steps
    arrivals = _arrivals(workload, workload.turns * rounds_a_turn, random)
    opens_turn = np.arange(workload.turns * workload.steps) % workload.steps == 0
    messages = np.where(opens_turn, workload.suffix_size, workload.tool_result_tokens)
    means = np.where(opens_turn, workload.think_time, workload.tool_time)[1:]
    waits = _waits(workload, means, len(arrivals), random)
    if not workload.subagents:
        return [_conversing(workload, label, messages, arrivals, waits)]

    subagents = _subagents(workload, label, len(arrivals) * workload.turns, random)
    runs = subagents.starts[:, -1] + call_micros(workload, subagents.script)[-1]
    longest_runs = runs.reshape(len(arrivals), workload.turns, -1).max(axis=2)
    after_launch = waits[:, :: workload.steps]
    after_launch += longest_runs[:, : after_launch.shape[1]]
    main = _conversing(workload, label, messages, arrivals, waits)
    finishes = main.starts + call_micros(workload, main.script)
    launches = finishes[:, np.flatnonzero(~main.script.summarises)[opens_turn]]
    starts = subagents.starts + launches.ravel().repeat(workload.subagents)[:, None]
    return [main, replace(subagents, starts=starts)]


def _subagents(workload: Agent, label: str, launches: int, random: Generator) -> Conversations:
    """The subagents of every turn, each timed from its own launch."""
    traffic = workload.model_copy(
        update={
            "model": workload.subagent_model or workload.model,
            "prefix_tokens": workload.subagent_prefix_tokens,
            "prefix_chars": None,
            "prefix_id": None,
            "tools_tokens": 0,
        }
    )
    messages = np.full(workload.subagent_steps, workload.tool_result_tokens)
    messages[0] = workload.suffix_size
    script = Script.of(messages, workload.output_tokens)
    means = np.full(workload.subagent_steps - 1, workload.tool_time)
    waits = _waits(workload, means, launches * workload.subagents, random)
    label += "/subagent"
    starts = _offsets(workload, script, waits)
    return Conversations(label, traffic, _prefix(traffic, label), script, starts, "subagent")


def _bursts(workload: Bursting, label: str) -> Conversations:
    check_rounds(workload.bursts * workload.width * workload.turns)
    script = _plain_script(workload, workload.turns)
    calls = call_micros(workload, script)
    branches = _queued(_releases(workload, calls[0]), workload.concurrency, calls.sum())
    burst = np.arange(workload.bursts).repeat(workload.width)
    openings = burst * micros(workload.every) + np.tile(branches, workload.bursts)
    starts = openings[:, None] + (np.cumsum(calls) - calls)
    prefix = _prefix(workload, label, burst if workload.fresh_prefix else 0)
    return Conversations(label, workload, prefix, script, starts)


def _releases(workload: Bursting, first_call: float) -> Floats:
    """The earliest start of each branch within its burst."""
    branch = np.arange(workload.width)
    if workload.release == "staggered":
        return branch * micros(workload.stagger)
    first_token = float(micros(workload.first_token_seconds))
    held = {"cold": 0.0, "warmed": first_token, "completed": first_call}
    return np.where(branch > 0, held[workload.release], 0.0)


def _queued(releases: Floats, concurrency: int | None, duration: float) -> Floats:
    """Starts under a concurrency limit. Branches take equally long, so each waits for the one
    `concurrency` places ahead of it."""
    lanes = min(concurrency or len(releases), len(releases))
    waves = np.pad(releases, (0, -len(releases) % lanes)).reshape(-1, lanes)
    ahead = np.arange(len(waves))[:, None] * duration
    starts: Floats = np.maximum.accumulate(waves - ahead, axis=0) + ahead
    return starts.ravel()[: len(releases)]
