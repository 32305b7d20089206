"""Several workloads as one trace."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cacheworth.model.duration import format_duration
from cacheworth.model.errors import InputError
from cacheworth.model.notes import Assumption
from cacheworth.model.trace import Trace
from cacheworth.model.workload import Agent, Arriving, Conversing, Workload, format_rate
from cacheworth.workloads.conversations import Conversations, digest
from cacheworth.workloads.kinds import lay_out, usual_count
from cacheworth.workloads.limits import check_blocks, check_rounds, check_span


def generate(workloads: Sequence[Workload], seed: int = 0, model: str | None = None) -> Trace:
    """The workloads' rounds in time order. `model` serves those that name none.

    Draws are keyed by the seed and the workload's name, so adding a workload to a mix leaves the
    others as they were.
    """
    if not workloads:
        raise InputError("there is nothing to generate; add a [[workloads]] table")
    parts: list[Conversations] = []
    assumptions: list[Assumption] = []
    for label, workload in _labelled(workloads):
        random = np.random.default_rng(digest(int(seed), label) % 2**64)
        served = workload.model_copy(update={"model": workload.model or model})
        try:
            with np.errstate(over="ignore", invalid="ignore"):  # Endless spans are refused below.
                parts += lay_out(served, label, random)
                check_span(np.max([part.last_second for part in parts]))
            check_rounds(sum(part.starts.size for part in parts))
            check_blocks(sum(part.block_count for part in parts))
        except InputError as error:
            raise InputError(f"workload {label!r}: {error}") from None
        assumptions += _assumptions(workload, f" of {label}" if len(workloads) > 1 else "", seed)
    trace = _in_time_order(Trace.concat([part.trace() for part in parts]))
    return replace(trace, assumptions=tuple(dict.fromkeys(assumptions)))


def _labelled(workloads: Sequence[Workload]) -> Iterator[tuple[str, Workload]]:
    seen: Counter[str] = Counter()
    for workload in workloads:
        seen[workload.app] += 1
        place = seen[workload.app]
        yield workload.app + (f"#{place}" if place > 1 else ""), workload


def _in_time_order(trace: Trace) -> Trace:
    if trace.frame["timestamp"].is_monotonic_increasing:
        return trace
    return trace.take(np.argsort(trace.seconds(), kind="stable"))


def _assumptions(workload: Workload, whose: str, seed: int) -> Iterator[Assumption]:
    given = workload.model_fields_set

    def assume(name: str, value: str, key: str) -> Assumption:
        source = "given by the workload" if key in given else "a default, not a measurement"
        return Assumption(name, value, source, f"the workload's {key}")

    first_token = format_duration(workload.first_token_seconds)
    yield assume("Time to first token", first_token, "first_token_seconds")
    speed = f"{workload.output_tokens_per_second:g} tokens a second"
    yield assume("Output speed", speed, "output_tokens_per_second")
    if workload.prefix_chars is not None or workload.suffix_chars is not None:
        yield assume("Characters per token", f"{workload.chars_per_token:g}", "chars_per_token")
    for part in ("prefix", "suffix", "output"):
        if given.isdisjoint({f"{part}_tokens", f"{part}_chars"}):
            size = f"{getattr(workload, f'{part}_tokens'):,} tokens"
            yield assume(f"{part.capitalize()}{whose}", size, f"{part}_tokens")
    if isinstance(workload, Arriving):
        if "rate" not in given:
            yield assume(f"Rate{whose}", format_rate(workload.rate), "rate")
        pattern = f"Poisson with seed {seed}" if workload.arrivals == "poisson" else "regular"
        yield assume(f"Arrivals{whose}", f"{pattern}, the same day and night", "arrivals")
        if workload.count is None and workload.duration is None:
            count = usual_count(workload)
            span = format_duration(round(count / workload.rate))
            yield assume(f"Length{whose}", f"{count:,} arrivals, about {span}", "duration")
    if isinstance(workload, Conversing):
        yield assume(f"Mean think time{whose}", format_duration(workload.think_time), "think_time")
        spread = f"log-normal, with a standard deviation of {workload.wait_spread:g} means"
        yield assume(f"Waits{whose}", spread, "wait_spread")
    if isinstance(workload, Agent):
        yield assume(f"Mean tool time{whose}", format_duration(workload.tool_time), "tool_time")
