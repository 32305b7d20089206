"""Writes a replay's outcome back as a trace, in each provider's own counters."""

from dataclasses import replace
from typing import Any, Final

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cacheworth.analysis.replay.caches import Traffic
from cacheworth.analysis.replay.passes import with_own_usage
from cacheworth.analysis.replay.schedule import Mode, Schedule
from cacheworth.analysis.replay.subject import Subject
from cacheworth.analysis.replay.upkeep import CALL, KINDS
from cacheworth.engine.resources import ResourceOutcome
from cacheworth.engine.values import Outcome
from cacheworth.model.adjustments import NOTHING_CACHED, format_adjustments, nothing_was_cached
from cacheworth.model.arrays import UNKNOWN, Bools, Ints
from cacheworth.model.trace import Trace, categories, moments, nullable
from cacheworth.model.usage import UsageColumns

STATUSES: Final = ("disabled", "below_minimum", "created", "reused", "missed")
_DISABLED, _BELOW_MINIMUM, _CREATED, _REUSED, _MISSED = range(len(STATUSES))
_IDS: Final = ("request_id", "previous_id")
_NOT_COPIED: Final = (
    "request_id",
    "passes",
    "web_search_requests",
    "unpriced_tools",
    "prompt_tokens",
    "finished_at",
)


class SimulatedRows:
    """`trace` has what pricing needs; `labelled` adds what only a ledger shows."""

    def __init__(
        self,
        subject: Subject,
        schedule: Schedule,
        traffic: Traffic,
        kind: Ints,
        outcome: Outcome,
        attempts: list[ResourceOutcome],
    ) -> None:
        self._subject, self._schedule, self._traffic = subject, schedule, traffic
        self._kind, self._outcome, self._attempts = kind, outcome, attempts
        self._calls = np.flatnonzero(kind == CALL)
        self._kept = self._keeps_recorded_resource()
        self._own = self._own_rounds()
        self.origin: Ints | None = None
        """For each row the trace's round that it serves, unless the rows are those rounds."""
        self.trace = self._assembled(self._own, labelled=False)

    @property
    def asked_in_vain(self) -> Bools:
        """The subject's rounds that asked for caching and had nothing cached."""
        counts = (self._own.counts(name)[self._subject.rows] for name in UsageColumns._fields[1:3])
        return self._schedule.asked & nothing_was_cached(*counts)

    def labelled(self) -> Trace:
        subject, size = self._subject, len(self._own)
        status = np.full(size, UNKNOWN)
        status[subject.rows] = statuses(self._outcome, self._traffic.mode)[self._calls]
        status[self._kept] = np.where(
            self._own.counts("cache_created_tokens") > 0, _CREATED, _REUSED
        )[self._kept]
        texts: dict[str | None, int] = {None: UNKNOWN}
        adjusted = np.full(size, UNKNOWN)
        in_vain = self.asked_in_vain
        for each in self._schedule.assignments:
            plain, vain = (
                texts.setdefault(format_adjustments([*each.adjustments, *more]), len(texts) - 1)
                for more in ((), (NOTHING_CACHED,))
            )
            adjusted[subject.rows[each.rounds]] = np.where(in_vain[each.rounds], vain, plain)
        own = self._own.assign(
            cache_status=categories(status, STATUSES),
            adjustments=categories(adjusted, list(texts)[1:]),
        )
        return self._assembled(own, labelled=True)

    def _own_rounds(self) -> Trace:
        subject, out, calls = self._subject, self._outcome, self._calls
        usage = UsageColumns._make(column.copy() for column in subject.all_usage)
        usage.input_tokens[subject.rows[subject.estimated]] = subject.tokens[subject.estimated]
        uncached, replayed = np.zeros((2, len(subject.trace)), np.bool_)
        write_ttl = np.full(len(subject.trace), np.nan)
        for each in self._schedule.assignments:
            rounds = each.rounds[~self._kept[subject.rows[each.rounds]]]
            rows = subject.rows[rounds]
            output, reasoning = usage.output_tokens[rows], usage.reasoning_tokens[rows]
            figure = subject.scenario.output_tokens
            if each.changes_thinking or figure is not None:
                output[:], reasoning[:] = UNKNOWN if figure is None else figure, UNKNOWN
            cache = [column[calls[rounds]].astype(np.int64) for column in out[:3]]
            simulated = UsageColumns._make([usage.input_tokens[rows], *cache, output, reasoning])
            reported = each.route.adapter.usage_map.round_trip(simulated)
            if (rules := each.route.cache.marks) and not each.route.adapter.usage_map.created_long:
                # The API does not split writes by TTL, so the request's own must price them.
                _, written, long = cache
                write_ttl[rows] = np.where(long > 0, rules.long_ttl or 0, rules.short_ttl)
                mixed = np.where((long > 0) & (long < written), long, UNKNOWN)
                reported = reported._replace(cache_created_long_tokens=mixed)
            for column, values in zip(usage[1:], reported[1:], strict=True):
                column[rows] = values
            replayed[rows], uncached[rows] = True, each.policy.kind == "none"
        for column in usage[1:4]:
            column[subject.rows[self._schedule.mode == Mode.UNKNOWN]] = UNKNOWN
        trace = subject.base
        if "request_ttl" in trace.frame or not np.isnan(write_ttl).all():
            kept = np.where(replayed, write_ttl, trace.seconds("request_ttl"))
            trace = trace.assign(request_ttl=pd.array(kept, "Float64"))
        if "storage_seconds" in trace.frame:
            unbooked = ~np.isnan(trace.seconds("storage_seconds")) & ~self._kept
            usage.cache_created_tokens[unbooked & ~replayed] = 0
            trace = trace.assign(storage_seconds=trace.frame["storage_seconds"].mask(unbooked))
        if subject.scenario.response_cache is not None:
            spared = np.zeros(len(trace), np.bool_)
            spared[subject.rows] = subject.answered_locally
            trace = trace.assign(free=trace.flags("free") | spared, response_cached=spared)
        return with_own_usage(trace, usage, replayed, uncached)

    def _keeps_recorded_resource(self) -> Bools:
        """A log's cache resources are part of its policy, so `as-recorded` leaves them be."""
        subject = self._subject
        uses: Bools = subject.trace.holds("cache_resource") | subject.trace.holds("storage_seconds")
        if not uses.any():
            return uses
        changed = [a for a in self._schedule.assignments if a.policy.kind != "as-recorded"]
        for number, route in enumerate(subject.routes):
            replaced = any(each.route.name == route.name for each in changed)
            if replaced or not route.has_resources:
                uses &= subject.all_route_of != number
        return uses

    def _assembled(self, own: Trace, *, labelled: bool) -> Trace:
        upkeep = np.flatnonzero(self._kind != CALL)
        if not len(upkeep) and not self._attempts:
            return own
        if not labelled:  # Ids take longest to copy, and no price depends on them.
            own = replace(own, frame=own.frame.drop(columns=list(_IDS), errors="ignore"))
        rows, unchanged = self._subject.rows, np.ones(len(own), np.bool_)
        parts, origins = [], []
        for attempts in self._attempts:
            unchanged[rows[attempts.round]] = False
            origins.append(rows[attempts.round])
            parts.append(_attempt_rows(own.take(origins[-1]), attempts))
        origins.append(np.flatnonzero(unchanged))
        parts.append(own.take(origins[-1]))
        origins.append(rows[self._traffic.origin[upkeep]])
        parts.append(self._upkeep_rows(own.take(origins[-1]), upkeep, labelled))
        order = np.argsort(np.concatenate(origins), kind="stable")
        self.origin = np.concatenate(origins)[order]
        frame = Trace.concat(parts).take(order).frame
        return Trace(frame, skipped=own.skipped, assumptions=own.assumptions)

    def _upkeep_rows(self, copies: Trace, calls: Ints, labelled: bool) -> Trace:
        traffic, out = self._traffic, self._outcome
        like = copies.usage
        # Only a cache with marks takes a call that asks for no output.
        output = (traffic.mode[calls] != Mode.MARKS).astype(np.int64)
        counts = (traffic.rounds.tokens[calls], *(column[calls] for column in out[:3]))
        cache = [np.where(b == UNKNOWN, UNKNOWN, a) for a, b in zip(counts, like, strict=False)]
        usage = UsageColumns._make(c.astype(np.int64) for c in [*cache, output, output * 0])
        frame = copies.frame.drop(columns=[*_NOT_COPIED, "first_token_at"], errors="ignore")
        calls_made = Trace(frame).with_usage(usage)
        if labelled:
            calls_made = calls_made.assign(
                cache_status=categories(
                    statuses(self._outcome, self._traffic.mode)[calls], STATUSES
                )
            )
        start = moments(traffic.rounds.start[calls])
        return calls_made.assign(kind=categories(self._kind[calls], KINDS), timestamp=start)


def statuses(outcome: Outcome, mode: NDArray[np.int8]) -> Ints:
    """Each round's place in `STATUSES`, or `UNKNOWN`."""
    cases = {
        _DISABLED: mode == Mode.OFF,
        UNKNOWN: mode == Mode.UNKNOWN,
        _REUSED: outcome.read > 0,
        _BELOW_MINIMUM: outcome.cacheable == 0,
        _CREATED: outcome.written > 0,
    }
    return np.select(list(cases.values()), list(cases), _MISSED)


def _attempt_rows(copies: Trace, attempts: ResourceOutcome) -> Trace:
    usage, lost = copies.usage, attempts.usage_unknown
    # Without a handle the request goes in full, and the implicit cache may still serve it.
    implicit = np.maximum(usage.cached_input_tokens, 0) * ~attempts.free
    counted = UsageColumns(
        np.where(lost, UNKNOWN, usage.input_tokens * ~attempts.free),
        np.where(attempts.cached_tokens == 0, implicit, attempts.cached_tokens),
        attempts.created_tokens,
        usage.cache_created_long_tokens,
        np.where(lost, UNKNOWN, usage.output_tokens * ~attempts.free),
        np.where(lost, UNKNOWN, usage.reasoning_tokens * ~attempts.free),
    )
    columns: dict[str, Any] = {
        "kind": attempts.kind,
        "free": attempts.free,
        "storage_seconds": pd.array(attempts.storage_seconds, "Float64"),
        "cache_status": attempts.cache_status,
        "error_code": pd.Series(attempts.error_code).astype("str").array,
        "http_status": nullable(attempts.http_status),
    }
    return copies.with_usage(counted).assign(**columns)
