"""Where a policy's marks, or the recorded ones, fall in the prefix tree."""

import numpy as np

from cacheworth.analysis.replay.subject import Subject
from cacheworth.catalog.rules import MarkRules
from cacheworth.engine.values import Marks
from cacheworth.model.arrays import UNKNOWN, Bools, Ints
from cacheworth.model.errors import InputError
from cacheworth.model.prompts import Flag, Level


def level_marks(
    subject: Subject, rounds: Ints, level: Level, ttl: float, rules: MarkRules
) -> Marks:
    """A mark at the end of one level of each round's prompt."""
    with_blocks, counted = _split(subject, rounds)
    parts = []
    if len(with_blocks):
        place = subject.blocks.place[with_blocks]
        # An adapter moves instructions that take no mark into a message that does.
        movable = rules.automatic and level == Level.SYSTEM
        block = subject.blocks.last_block(level, Flag(0) if movable else Flag.MARKABLE)[place]
        own_wire = subject.has_body[with_blocks] & (not subject.moved)
        if rules.automatic and level == Level.CONVERSATION and own_wire.any():
            # The provider's own mark goes only at the end of an eligible message.
            block = np.where(own_wire, subject.blocks.last_block(level, Flag.STEP)[place], block)
        parts.append(_on_blocks(subject, with_blocks, block, int(ttl), rules.lookback))
    if level == Level.SYSTEM:
        parts.append(_on_shared_prefix(subject, counted, int(ttl)))
    elif level == Level.CONVERSATION:
        end = subject.recorded.cached_end[counted]
        # A ready-made client's marks stay where it puts them, whatever their TTL.
        fixed = (subject.counted.client_of[subject.counted.place[counted]] >= 0) & (end > 0)
        tokens = np.where(fixed, end, subject.tokens[counted])
        parts.append(Marks.of(counted, subject.leaf[counted], tokens, int(ttl), rules.lookback))
    return Marks.merge(parts)


def block_marks(subject: Subject, rounds: Ints, blocks: int, ttl: float, rules: MarkRules) -> Marks:
    """A mark after a number of markable blocks; a negative number counts from the end."""
    with_blocks, counted = _split(subject, rounds)
    if len(counted):
        raise InputError("a block mark needs request bodies or segments, not counts alone")
    markable, place = subject.blocks.markable, subject.blocks.place[with_blocks]
    first = np.searchsorted(markable, subject.blocks.first[place])
    end = np.searchsorted(markable, subject.blocks.end[place])
    chosen = (first if blocks > 0 else end) + blocks - 1
    exists = (chosen >= first) & (chosen < end)
    block = markable[chosen[exists]]
    return _on_blocks(subject, with_blocks[exists], block, int(ttl), rules.lookback)


def shows_system(subject: Subject, rounds: Ints) -> bool:
    """Whether it is known where most of some rounds' system prompts end."""
    counted = _split(subject, rounds)[1]
    sizes = subject.counted.inference.counts.shared_prefix[subject.counted.place[counted]]
    return len(counted) * 2 <= len(rounds) or bool((sizes != UNKNOWN).any())


def recorded_marks(subject: Subject, rounds: Ints, rules: MarkRules) -> tuple[Marks, Bools]:
    """The trace's own marks, and which of `rounds` it says nothing about."""
    recorded = subject.recorded
    short, long = int(rules.short_ttl), int(rules.long_ttl or rules.short_ttl)
    given = _given_marks(subject, _split(subject, rounds)[0], rules)
    has_given = np.zeros(len(subject), np.bool_)
    has_given[given.round] = True
    # Counters show that marks were used and where the last one was.
    inferred = rounds[recorded.marked[rounds] & ~has_given[rounds]]
    with_blocks, counted = _split(subject, inferred)
    ttl = np.where(recorded.long, long, short)
    end = np.where(recorded.cached_end == UNKNOWN, subject.tokens, recorded.cached_end)
    block = subject.blocks.last_within(subject.blocks.place[with_blocks], end[with_blocks])
    unmarked = subject.counted.inference.shared_unmarked[subject.counted.place[counted]]
    shared = _on_shared_prefix(subject, counted, ttl[counted] * ~unmarked)
    long_end = recorded.long_end[counted]
    shared = shared._replace(
        tokens=np.where(long_end > 0, long_end, np.minimum(shared.tokens, end[counted])),
        ttl=np.where(long_end > 0, long, shared.ttl),
    )
    parts = [
        given,
        _on_blocks(subject, with_blocks, block, ttl[with_blocks], rules.lookback),
        Marks.of(*shared),
        Marks.of(counted, subject.leaf[counted], end[counted], ttl[counted], rules.lookback),
    ]
    # A body with no mark is known to have had none, unless it now goes to another provider.
    shown = subject.has_body[rounds] & subject.has_blocks[rounds] & (not subject.moved)
    silent = ~(has_given | recorded.marked | recorded.unmarked)[rounds] & ~shown
    return Marks.merge(parts), silent


def _given_marks(subject: Subject, rounds: Ints, rules: MarkRules) -> Marks:
    prefixes = subject.blocks
    block, owner = prefixes.marked
    wanted = np.zeros(len(subject), np.bool_)
    wanted[rounds] = True
    block, owner = block[wanted[owner]], owner[wanted[owner]]
    asked = prefixes.blocks["mark"][block]
    logged_short = np.array([(r.cache.marks or rules).short_ttl for r in subject.sources])
    is_long = asked > logged_short[subject.route_of[owner]]
    ttl = np.where(is_long, rules.long_ttl or rules.short_ttl, rules.short_ttl) * (asked > 0)
    # Blocks that no adapter parsed say nothing of lookback, so their marks have the provider's.
    flags = prefixes.blocks["flags"][block]
    parsed = subject.has_body[owner] | (flags & Flag.ESTIMATED > 0)
    looks_back = np.where(parsed, flags & Flag.LOOKS_BACK > 0, asked > 0)
    return _on_blocks(subject, owner, block, ttl.astype(np.int64), rules.lookback * looks_back)


def _on_blocks(
    subject: Subject, rounds: Ints, block: Ints, ttl: Ints | int, lookback: Ints | int
) -> Marks:
    exists = block != UNKNOWN
    if not exists.any():
        return Marks.merge([])
    node = subject.blocks.paths.node_of_block[block]
    tokens = np.minimum(subject.tree.tokens[node], subject.tokens[rounds])
    return Marks.of(rounds, node, tokens, ttl, lookback).take(exists & (node >= 0))


def _on_shared_prefix(subject: Subject, rounds: Ints, ttl: Ints | int) -> Marks:
    node = subject.counted.shared_node[subject.counted.place[rounds]]
    tokens = np.minimum(subject.tree.tokens[node], subject.tokens[rounds])
    return Marks.of(rounds, node, tokens, ttl, 0)


def _split(subject: Subject, rounds: Ints) -> tuple[Ints, Ints]:
    has_blocks = subject.has_blocks[rounds]
    return rounds[has_blocks], rounds[~has_blocks]
