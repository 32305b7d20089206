"""The two bills that are compared: the one to explain, and an ideal cache's."""

from dataclasses import dataclass
from typing import Final, NamedTuple, Self

import numpy as np

from cacheworth.accounting import Amounts, Pricer
from cacheworth.accounting.amounts import UNIT
from cacheworth.analysis.explain.causes import Cause, Changes
from cacheworth.analysis.replay import Caches, Simulation, Subject
from cacheworth.analysis.replay.passes import own_usage
from cacheworth.analysis.replay.rows import SimulatedRows
from cacheworth.analysis.replay.schedule import Mode
from cacheworth.model.arrays import UNKNOWN, Bools, Floats, Ints
from cacheworth.model.trace import Trace

_KINDS: Final = {"ping": Cause.PINGS, "warm-up": Cause.WARM_UP, "failed": Cause.FAILED}


class Layout(NamedTuple):
    """Where in each prompt one rate gives way to the next. The rest is plain input."""

    read: Ints
    long_end: Ints
    written_end: Ints


class TokenRates(NamedTuple):
    """In units of 1e-12 for one token."""

    read: Floats
    long: Floats
    short: Floats
    plain: Floats

    @classmethod
    def of(cls, pricer: Pricer, rows: Ints) -> Self:
        plain = np.nan_to_num(pricer.rates("input")[rows])
        names = ("cached_input", "cache_write_long", "cache_write")
        rates = (pricer.rates(name)[rows] for name in names)
        return cls._make(np.where(np.isnan(rate), plain, rate) * UNIT for rate in (*rates, plain))

    def charge(self, layout: Layout, start: Ints, stop: Ints) -> Ints:
        """What the tokens between two places of each prompt cost."""
        edges = [start, *(np.clip(edge, start, stop) for edge in layout), stop]
        parts = zip(self, edges, edges[1:], strict=False)
        return np.rint(sum(rate * (high - low) for rate, low, high in parts)).astype(np.int64)


@dataclass(frozen=True)
class Bill:
    total: Amounts
    """For each of the trace's rounds, with the calls made on its behalf."""
    overheads: dict[Cause, Amounts]
    """The parts of `total` that pay for no answer."""
    layout: Layout
    """For each of the subject's rounds, like the fields below."""
    answered: Bools
    """The round was sent and billed."""
    uses_resource: Bools

    @classmethod
    def of(cls, subject: Subject, pricer: Pricer, trace: Trace, origin: Ints | None) -> Self:
        """Row `r` of `trace` serves the subject's row `origin[r]`, or else is it."""
        size, costs = len(subject.trace), pricer.costs(trace)

        def by_round(amounts: Amounts) -> Amounts:
            return amounts if origin is None else amounts.by_group(origin, size)

        storage = costs["estimated_cache_storage_cost"] + costs["estimated_cache_creation_cost"]
        overheads, main = {Cause.STORAGE: by_round(storage)}, np.ones(len(trace), np.bool_)
        for kind, cause in _KINDS.items():
            # Of a log's own calls, the ideal cache replays all but the pings.
            added = origin is not None or cause == Cause.PINGS
            if added and (rows := trace.equals("kind", kind)).any():
                overheads[cause] = by_round((costs["total_cost"] - storage).waived(~rows))
                main &= ~rows
        row = np.full(size, UNKNOWN)
        row[main if origin is None else origin[main]] = np.flatnonzero(main)
        row = row[subject.rows]
        allocates = ~np.isnan(trace.seconds("storage_seconds"))[row]
        layout = _layout(subject, trace, row, allocates)
        answered = (row != UNKNOWN) & ~trace.flags("free")[row]
        return cls(by_round(costs["total_cost"]), overheads, layout, answered, allocates)


def _layout(subject: Subject, trace: Trace, row: Ints, allocates: Bools) -> Layout:
    usage = own_usage(trace)
    read = np.maximum(usage.cached_input_tokens[row], 0)
    written = np.maximum(usage.cache_created_tokens[row], 0) * ~allocates
    short = np.array([r.cache.marks.short_ttl if r.cache.marks else np.inf for r in subject.routes])
    asked_long = trace.seconds("request_ttl")[row] > short[subject.route_of]
    long = usage.cache_created_long_tokens[row]
    long = np.where(long == UNKNOWN, written * asked_long, np.minimum(long, written))
    return Layout(read, read + long, read + written)


class Ideal:
    """The `ideal` policy, and the same cache had the changed prefixes held."""

    def __init__(self, caches: Caches, changes: Changes) -> None:
        subject = caches.subject
        run = Simulation(caches, "ideal")
        self.policy_total = run.costs["total_cost"]
        self.repeated = run.outcome.read.astype(np.int64)
        """What the policy reads."""
        cached = run.schedule.mode == Mode.IDEAL
        read = np.maximum(self.repeated, changes.held * cached)
        end = self.repeated + run.outcome.written
        mended = read > self.repeated
        np.maximum.at(end, changes.against[mended], read[mended])
        charged = np.array([route.cache.marks is not None for route in subject.routes])
        written = np.maximum(end - read, 0) * (cached & charged[subject.route_of])
        self.reused_end = np.maximum(end, read)
        """How much of each prompt is repeated, before or after."""
        self.layout = Layout(read, read, read + written)
        outcome = run.outcome._replace(read=read.astype(np.int32), written=written.astype(np.int32))
        rows = SimulatedRows(subject, run.schedule, run.traffic, run.kind, outcome, [])
        total = subject.pricer.costs(rows.trace)["total_cost"]
        self.total = total.waived(subject.trace.equals("kind", "ping"))
