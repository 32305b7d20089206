"""What a trace would have been had each conversation been summarised at a given size."""

from dataclasses import replace
from typing import Final, NamedTuple

import numpy as np
import pandas as pd

from cacheworth.engine.compiled import kernel
from cacheworth.engine.inference import round_before
from cacheworth.engine.tree import MAX_SCALE, Requests, TreeBuilder
from cacheworth.model.arrays import UNKNOWN, Bools, Ints
from cacheworth.model.errors import InputError
from cacheworth.model.notes import Assumption
from cacheworth.model.prompts import Flag, Level, Prompts
from cacheworth.model.scenario import Compaction, Scenario
from cacheworth.model.trace import Trace, nullable

ORIGIN: Final = "origin_round"
SUMMARISING: Final = "compaction"
"""The `kind` of a call that writes a summary."""
RESTARTED_BELOW: Final = 0.75
"""A prompt under this share of the one last summarised no longer holds that history."""
_NOT_COPIED: Final = (
    "request_id",
    "web_search_requests",
    "unpriced_tools",
    "reported_cost",
    "miss_reason",
)


class _Rounds(NamedTuple):
    """In time order."""

    size: Ints
    previous: Ints
    restarted: Bools
    floor: Ints
    """The size of the prompt if it were compacted here."""


class _Cuts(NamedTuple):
    latest: Ints
    """The round at which the conversation was last compacted, or `UNKNOWN`."""
    removed: Ints
    """Tokens that compactions have taken out of the prompt."""


def compacted(trace: Trace, scenario: Scenario) -> Trace:
    """The trace under `scenario.compaction`, with a paid call ahead of each summary.

    `origin_round` is the given trace's row that each row is or serves. Rounds with blocks keep
    them, and so do bodies unless they hold far less than their counts.
    """
    if scenario.compaction is None:
        return trace
    trace = _without_partial_bodies(trace)
    history = _History(trace, scenario.shared_prefix_tokens)
    plan = _Plan(history, scenario.compaction)
    result = trace.take(plan.origin).assign(**{ORIGIN: nullable(plan.origin)})
    if plan.summarises.any():
        result = _with_blocks(_with_counts(result, plan), plan)
    return replace(result, assumptions=(*trace.assumptions, *_assumptions(plan)))


def _without_partial_bodies(trace: Trace) -> Trace:
    """A conversation whose history is kept by the server is known better by its counts."""
    if trace.bodies is None or (prompts := trace.prompts) is None:
        return trace
    estimate = prompts.sum(prompts.blocks["tokens"])
    partial = trace.bodies.astype(np.bool_) & (_sizes(trace, estimate) > MAX_SCALE * estimate)
    thread = trace.groups("conversation", "model", "scope")[0]
    counted = np.isin(thread, thread[partial]) & trace.bodies.astype(np.bool_)
    source = np.where(counted, len(trace), np.arange(len(trace)))
    return replace(trace, prompts=Prompts.concat([prompts, Prompts.empty(1)]).take(source))


def _sizes(trace: Trace, estimate: Ints) -> Ints:
    size = trace.counts("prompt_tokens")
    for fallback in (trace.counts("input_tokens"), estimate):
        size = np.where(size == UNKNOWN, fallback, size)
    return size


class _History:
    """The conversations of a trace. Arrays have one entry for each of `rows`, in time order."""

    def __init__(self, trace: Trace, shared_prefix: int | None) -> None:
        self.trace = trace
        prompts = trace.prompts or Prompts.empty(len(trace))
        estimate = prompts.sum(prompts.blocks["tokens"])
        size = _sizes(trace, estimate)
        conversation, file = (
            trace.column(n).astype("str") for n in ("conversation", "source_file")
        )
        # Bodies that name no conversation are given their file's name, whatever they hold.
        named = conversation.notna().to_numpy() & ~(
            (conversation == file).to_numpy() & (prompts.lengths > 0)
        )
        usable = (size > 0) & (named | (prompts.lengths > 0))
        if not usable.any():
            raise InputError(
                "compaction needs conversations and their prompt sizes; "
                "name the column that tells them apart with --conversation"
            )
        usable &= ~trace.equals("kind", "failed", "allocation") & ~trace.flags("free")
        usable &= trace.column("passes").isna().to_numpy()
        start = pd.Series(trace.seconds()).ffill().bfill().to_numpy()
        self.rows = rows = np.flatnonzero(usable)[np.argsort(start[usable], kind="stable")]
        self.size, self.prompts = size[rows], prompts.take(rows)
        self.thread = trace.groups("conversation", "model", "scope")[0][rows]
        self.previous = round_before(self.thread)
        if not named[rows].all():
            self.previous = np.where(named[rows], self.previous, self._extended())
        self.head_given = shared_prefix is not None
        guess = self._openings() if shared_prefix is None else np.full(len(rows), shared_prefix)
        self.head_blocks, self.head, self.head_shown = self._heads(guess, estimate[rows])
        partial = self.prompts.blocks["flags"] & Flag.PARTIAL > 0
        self.tail = self.prompts.sum(self.prompts.blocks["tokens"] * partial)
        """A hash trace's unfinished last block, which the next prompt holds in full."""

    def _extended(self) -> Ints:
        unknown, offsets = np.full(len(self.rows), UNKNOWN), self.prompts.offsets
        requests = Requests(offsets[:-1], offsets[1:], self.thread, unknown, unknown, unknown)
        return TreeBuilder().add(self.prompts, requests).extends.astype(np.int64)

    def _openings(self) -> Ints:
        """A conversation's first prompt, or the usual one if it was resumed at a larger size."""
        opens, root = self.previous == UNKNOWN, self.previous.copy()
        root[opens] = np.flatnonzero(opens)
        while not opens[root].all():
            root = root[root]
        family = self.trace.groups("client", "app", "agent")[0][self.rows]
        usual = pd.Series(self.size).where(opens).groupby(family).transform("median")
        return np.fmin(self.size[root], usual.to_numpy()).astype(np.int64)

    def _heads(self, guess: Ints, estimate: Ints) -> tuple[Ints, Ints, Bools]:
        """What outlives a compaction, in blocks and in tokens, and where blocks show that."""
        prompts, lengths = self.prompts, self.prompts.lengths
        tokens = prompts.blocks["tokens"].astype(np.int64)
        fixed = prompts.blocks["level"] != Level.CONVERSATION
        shown = prompts.sum(fixed) > 0
        so_far = np.cumsum(tokens) - np.repeat(np.cumsum(estimate) - estimate, lengths)
        kept = np.where(np.repeat(shown, lengths), fixed, so_far <= np.repeat(guess, lengths))
        head = prompts.sum(tokens * kept)
        estimated = prompts.sum(prompts.blocks["flags"] & Flag.ESTIMATED) > 0
        head = np.where(estimated, np.rint(head * (self.size / np.maximum(estimate, 1))), head)
        return prompts.sum(kept), np.where(lengths > 0, head, guess).astype(np.int64), shown


class _Plan:
    """Arrays have one entry for each row of the result."""

    def __init__(self, history: _History, compaction: Compaction) -> None:
        self.history, self.compaction = history, compaction
        trace, rows, size = history.trace, history.rows, len(history.rows)
        recorded = trace.flags("compacted")[rows]
        shown = np.median((history.size - history.head)[recorded]) if recorded.any() else 0
        self.replacement = max(int(shown), compaction.summary_tokens)
        """What takes the history's place. Clients load files and notes beside the summary."""
        floor = history.head + self.replacement + history.tail
        rounds = _Rounds(history.size, history.previous, recorded, floor)
        cuts = _Cuts(np.full(size, UNKNOWN), np.zeros(size, np.int64))
        _find_cuts(rounds, compaction.at_tokens, cuts)

        cut = np.zeros(len(trace), np.bool_)
        cut[rows] = cuts.latest == np.arange(size)
        self.origin = np.repeat(np.arange(len(trace)), 1 + cut)
        self.summarises = np.append(np.diff(self.origin) == 0, False)
        self.fresh = cut[self.origin] & ~self.summarises
        """The first round on a new summary."""
        place = np.full(len(trace), UNKNOWN)
        place[rows] = np.arange(size)
        self.place = place[self.origin]
        """In the history's arrays, or `UNKNOWN`."""
        # A summarising call sends the prompt as the earlier compactions had left it.
        state = np.where(self.summarises, history.previous[self.place], self.place)
        self.latest, self.removed = (
            np.append(column, none)[state] for column, none in zip(cuts, (UNKNOWN, 0), strict=True)
        )
        again = self.summarises & _restarts(rounds, cuts)[self.place]
        self.latest[again], self.removed[again] = UNKNOWN, 0
        room = np.maximum(history.size - floor, 0)[self.place]
        self.removed = np.where(self.summarises, np.minimum(self.removed, room), self.removed)

    def moved(self, position: Ints) -> Ints:
        """Where a place in the recorded prompt lies in the shortened one."""
        head = self.history.head[self.place]
        return np.asarray(np.maximum(position - self.removed, np.minimum(position, head)))


def _restarts(rounds: _Rounds, cuts: _Cuts) -> Bools:
    before = cuts.latest[rounds.previous]
    return rounds.restarted | (rounds.size < RESTARTED_BELOW * rounds.size[before])


@kernel
def _find_cuts(rounds: _Rounds, limit: int, cuts: _Cuts) -> None:
    for r in range(len(rounds.size)):
        before, size = rounds.previous[r], rounds.size[r]
        if before == UNKNOWN:
            continue
        latest = cuts.latest[before]
        restarted = rounds.restarted[r] or size < RESTARTED_BELOW * rounds.size[latest]
        if latest != UNKNOWN and not restarted:
            cuts.latest[r] = latest
            cuts.removed[r] = max(min(cuts.removed[before], size - rounds.floor[latest]), 0)
        if size - cuts.removed[r] > max(limit, rounds.floor[r]):
            cuts.latest[r], cuts.removed[r] = r, size - rounds.floor[r]


def _with_counts(trace: Trace, plan: _Plan) -> Trace:
    total, read, written, long, output, reasoning = trace.usage
    start = np.maximum(read, 0)
    end = start + np.maximum(written, 0)
    new_read = np.where(plan.fresh & (end > 0), _surviving_read(plan), plan.moved(start))
    thread = plan.history.thread[plan.place]
    writes = np.isin(thread, thread[written > 0]) & (written != UNKNOWN)
    new_written = np.where(writes, np.maximum(plan.moved(end) - new_read, 0), written)
    new_long = np.where(long > 0, np.maximum(plan.moved(start + long) - new_read, 0), long)
    changed = {
        "input_tokens": np.where(total == UNKNOWN, UNKNOWN, total - plan.removed),
        "cached_input_tokens": np.where(read == UNKNOWN, UNKNOWN, new_read),
        "cache_created_tokens": new_written,
        # A round that wrote nothing does not show the TTL of what it writes now.
        "cache_created_long_tokens": np.where(
            (written == 0) & (new_written > 0), UNKNOWN, new_long
        ),
        "output_tokens": np.where(plan.summarises, plan.compaction.summary_tokens, output),
        "reasoning_tokens": np.where(plan.summarises, UNKNOWN, reasoning),
    }
    if "prompt_tokens" in trace.frame:
        stated = trace.counts("prompt_tokens")
        changed["prompt_tokens"] = np.where(stated == UNKNOWN, UNKNOWN, stated - plan.removed)
    frame, summarises = trace.frame, plan.summarises
    return trace.assign(
        **{name: nullable(counts) for name, counts in changed.items()},
        **{name: frame[name].mask(summarises) for name in _NOT_COPIED if name in frame},
        # The summary takes no time, so that the conversation keeps its recorded pace.
        **{
            name: trace.column(name).mask(summarises, trace.column("timestamp"))
            for name in ("first_token_at", "finished_at")
        },
        kind=trace.column("kind").astype("str").mask(summarises, SUMMARISING),
        compacted=trace.flags("compacted") | plan.fresh,
    )


def _surviving_read(plan: _Plan) -> Ints:
    """The shortest read of each conversation, as far as it lies ahead of the summary."""
    history = plan.history
    read = history.trace.counts("cached_input_tokens")[history.rows]
    shortest = pd.Series(read).where(read > 0).groupby(history.thread).transform("min")
    kept: Ints = np.minimum(shortest.fillna(0).to_numpy(np.int64), history.head)
    return kept.take(plan.place)


def _with_blocks(trace: Trace, plan: _Plan) -> Trace:
    history = plan.history
    if trace.bodies is not None:
        thread = history.thread[plan.place]
        changed = np.isin(thread, thread[plan.fresh]) & (plan.place != UNKNOWN)
        trace = replace(trace, bodies=np.where(changed, np.array(None), trace.bodies))
    if trace.prompts is None:
        return trace
    prompts, lengths, cut = trace.prompts, trace.prompts.lengths, plan.latest
    shortened = (cut != UNKNOWN) & (lengths > 0)
    head = np.where(shortened, np.minimum(history.head_blocks[cut], lengths), lengths)
    resumes = np.clip((history.prompts.lengths - (history.tail > 0))[cut], head, lengths)
    # The last block that is summarised stands in for the summary, with its flags.
    resumes = np.where(shortened, np.maximum(resumes, 1) - 1, lengths)
    kept = head + lengths - resumes
    offsets = np.cumsum(kept) - kept
    within = np.arange(kept.sum()) - np.repeat(offsets, kept)
    skip = np.repeat(resumes - head, kept) * (within >= np.repeat(head, kept))
    blocks = prompts.blocks.take(np.repeat(prompts.offsets[:-1], kept) + within + skip)
    summary = (offsets + head)[shortened]
    blocks["digest"][summary] = pd.util.hash_array(cut[shortened] + 1).view(np.int64)
    blocks["tokens"][summary] = plan.replacement
    blocks["level"][summary] = Level.CONVERSATION
    return replace(trace, prompts=Prompts.from_lengths(kept, blocks))


def _assumptions(plan: _Plan) -> list[Assumption]:
    history, compaction = plan.history, plan.compaction
    notes = [
        Assumption(
            "summary",
            f"{compaction.summary_tokens:,} tokens, written at once by the conversation's model",
            "given" if "summary_tokens" in compaction.model_fields_set else "a round figure",
            "compaction.summary_tokens",
        ),
        Assumption(
            "work after a compaction",
            "the same turns as without it; no extra calls, and no answer gets worse",
            "a trace cannot show otherwise, so savings are upper limits",
        ),
    ]
    if not history.head_given and not history.head_shown.all():
        value = "as much as a conversation's first prompt, or the usual first prompt if smaller"
        source = "the trace does not show where the instructions end"
        notes.append(Assumption("kept at a compaction", value, source, "--shared-prefix-tokens"))
    if loaded := plan.replacement - compaction.summary_tokens:
        source = "the median of the trace's own compactions"
        notes.append(Assumption("loaded beside a summary", f"{loaded:,} tokens", source))
    if recorded := int(history.trace.flags("compacted").sum()):
        value = f"all {recorded:,} still happen, so a size above the client's own changes nothing"
        notes.append(Assumption("recorded compactions", value, "what they removed is not logged"))
    return notes
