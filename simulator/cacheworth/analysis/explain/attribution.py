"""Shares out each round's excess over the ideal cache.

Both bills put a rate on every token of a prompt. The prompt is cut into stretches, each with one
cause, and a stretch costs the difference between the two bills on it.
"""

from collections.abc import Iterator
from typing import Final, NamedTuple

import numpy as np

from cacheworth.accounting import Amounts
from cacheworth.analysis.explain.bills import Bill, Ideal, Layout, TokenRates
from cacheworth.analysis.explain.causes import CAUSES, Cause, Changes
from cacheworth.analysis.explain.mechanics import Mechanics
from cacheworth.analysis.replay import Simulation
from cacheworth.model.arrays import UNKNOWN, Bools, Ints

_ROUNDING_UNITS: Final = 16
"""A ledger rounds each of a row's costs, and we each stretch's, to one unit."""


class Entries(NamedTuple):
    """One for each round and cause. Money is in units of 1e-12."""

    row: Ints
    cause: Ints
    tokens: Ints
    cost: Ints
    billed: Ints
    """What the tokens were billed, of which `cost` is the part above the ideal."""


class _Stretch(NamedTuple):
    cause: Ints | int
    start: Ints
    stop: Ints
    counted: bool = True
    """False for a credit, whose tokens were not missed."""


class Attribution:
    def __init__(self, run: Simulation, bill: Bill, ideal: Ideal, changes: Changes) -> None:
        self._run, self._bill, self._ideal, self._changes = run, bill, ideal, changes
        self.priced: Bools = bill.total.known & ideal.total.known
        self.mechanics = Mechanics(run, bill.layout.read, ideal.repeated)
        subject = run.subject
        self._rates = TokenRates.of(subject.pricer, subject.rows)
        self._explained = bill.answered & self.priced[subject.rows]
        parts = [self._priced(each) for each in (*self._missed(), *self._new())]
        parts += [self._flat(cause, amounts) for cause, amounts in bill.overheads.items()]
        entries = Entries._make(map(np.concatenate, zip(*parts, strict=True)))
        self.entries = self._balanced(_merged(entries))

    def _missed(self) -> Iterator[_Stretch]:
        """From the end of the real read to the end of the ideal one."""
        changes, mechanics, repeated = self._changes, self.mechanics, self._ideal.repeated
        start, held = self._bill.layout.read, self._ideal.layout.read
        subject = self._run.subject
        late = np.zeros(len(start), np.bool_)
        for cause, reach in mechanics.rungs:
            stop = np.maximum(start, np.minimum(reach, repeated))
            late |= (cause == Cause.EXPIRED.code) & (stop > start)
            yield _Stretch(cause, start, stop)
            start = stop
        # A change loses the whole entry that it falls in, also the part before it.
        broke_entry = subject.has_blocks & (held > repeated)
        broke_entry &= mechanics.cacheable[changes.against] > repeated
        cause = np.where(broke_entry, changes.cause, mechanics.why_uncached(start, repeated))
        yield _Stretch(cause, start, repeated)
        # Across a recorded expiry a change is only assumed, and the expiry is seen.
        assumed = np.zeros(len(start), np.bool_)
        assumed[subject.counted.rounds] = subject.counted.inference.expired
        late &= assumed & (changes.cause == Cause.HISTORY.code)
        cause = np.where(late, Cause.EXPIRED.code, changes.cause)
        yield _Stretch(cause, np.maximum(start, repeated), held)

    def _new(self) -> Iterator[_Stretch]:
        """Past the end of the ideal read."""
        bill, ideal, subject = self._bill, self._ideal, self._run.subject
        start = np.maximum(bill.layout.read, ideal.layout.read)
        warmed = np.zeros(len(subject), np.bool_)
        for each in self._run.schedule.assignments:
            warmed[each.rounds] = each.policy.warm_up == "prewarm"
        codes = [Cause.STORAGE.code, Cause.WARM_UP.code]
        supplier = np.select([bill.uses_resource, warmed], codes, Cause.WARM_START.code)
        yield _Stretch(supplier, ideal.layout.read, start, counted=False)

        written, wanted = (
            np.maximum(each.written_end, start) for each in (bill.layout, ideal.layout)
        )
        needed = np.minimum(written, wanted)
        yield _Stretch(Cause.LONG_TTL.code, start, np.clip(bill.layout.long_end, start, needed))
        yield _Stretch(Cause.UNREAD_WRITE.code, needed, written)
        # The write that was not paid for is set against the misses that follow from it.
        yield _Stretch(self.mechanics.why_uncached(needed, wanted), needed, wanted, counted=False)

    def _first_uses(self) -> Entries:
        subject, ideal = self._run.subject, self._ideal
        start = np.maximum(self._bill.layout.read, ideal.layout.read)
        opens = (subject.previous == UNKNOWN) & (self._changes.cause == UNKNOWN)
        opens &= (start == 0) | (ideal.reused_end > start)
        stop = np.maximum(subject.tokens * opens, start)
        entries = self._priced(_Stretch(Cause.FIRST_USE.code, start, stop))
        return entries._replace(cost=np.zeros_like(entries.cost))

    def _priced(self, stretch: _Stretch) -> Entries:
        rounds = np.flatnonzero((stretch.stop > stretch.start) & self._explained)
        start, stop = stretch.start[rounds], stretch.stop[rounds]
        rates = TokenRates._make(rate[rounds] for rate in self._rates)
        billed, ideal = (
            rates.charge(Layout._make(edge[rounds] for edge in each.layout), start, stop)
            for each in (self._bill, self._ideal)
        )
        cause = np.broadcast_to(stretch.cause, len(stretch.start))[rounds]
        rows, counted = self._run.subject.rows[rounds], stretch.counted
        return Entries(rows, cause, (stop - start) * counted, billed - ideal, billed * counted)

    def _flat(self, cause: Cause, amounts: Amounts) -> Entries:
        rows = np.flatnonzero((amounts.units != 0) & self.priced)
        cost = amounts.units[rows]
        return Entries(rows, np.full(len(rows), cause.code), np.zeros_like(rows), cost, cost)

    def _balanced(self, entries: Entries) -> Entries:
        """Make each round's entries add up to its gap. What rounding cannot be is unknown."""
        gap = (self._bill.total - self._ideal.total).only(self.priced)
        rest = gap.units.astype(np.result_type(gap.units, entries.cost))
        np.subtract.at(rest, entries.row, entries.cost)
        first = np.flatnonzero(np.diff(entries.row, prepend=UNKNOWN))
        first = first[np.abs(rest[entries.row[first]]) <= _ROUNDING_UNITS]
        entries.cost[first] += rest[entries.row[first]]
        rest[entries.row[first]] = 0
        parts = entries, self._flat(Cause.UNKNOWN, Amounts(rest, self.priced)), self._first_uses()
        return _merged(Entries._make(map(np.concatenate, zip(*parts, strict=True))))


def _merged(entries: Entries) -> Entries:
    """In the trace's order, with one entry for each round and cause."""
    keys = entries.row * len(CAUSES) + entries.cause
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=UNKNOWN))
    sums = (np.add.reduceat(column[order], starts) for column in entries[2:])
    merged = Entries(entries.row[order[starts]], entries.cause[order[starts]], *sums)
    return Entries._make(column[(merged.tokens != 0) | (merged.cost != 0)] for column in merged)
