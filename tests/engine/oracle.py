"""Providers' caches as their documentation words them: no tree, no arrays, no shortcuts.

A prompt is a list of (name, tokens), and a prefix is a tuple of its first blocks.
"""

from dataclasses import dataclass


@dataclass
class Entry:
    readable: float
    expires: float
    ttl: int


def size(prefix):
    return sum(tokens for _, tokens in prefix)


class MarkedCache:
    """Anthropic's rules, or with `openai` those of GPT-5.6 and later."""

    def __init__(self, minimum, lookback, short, openai=False):
        self.minimum, self.lookback, self.short, self.openai = minimum, lookback, short, openai
        self.entries = {}

    def living(self, prefix, now):
        entry = self.entries.get(prefix)
        return entry if entry and entry.expires >= now else None

    def serve(self, now, first_token, blocks, marks):
        """`marks` maps a number of blocks to a TTL. Returns read, written and written long."""
        prefixes = {n: tuple(blocks[:n]) for n in range(1, len(blocks) + 1)}
        stored = {n: ttl for n, ttl in marks.items() if size(prefixes[n]) >= self.minimum}
        if not stored:
            return 0, 0, 0
        last_long = max((n for n, ttl in stored.items() if ttl > self.short), default=0)
        shortest_usable = 0
        if self.openai and last_long:
            entry = self.living(prefixes[last_long], now)
            shortest_usable = 0 if entry and entry.ttl > self.short else self.short + 1

        def found(n):
            entry = self.living(prefixes[n], now)
            return entry and entry.readable <= now and entry.ttl >= shortest_usable

        seen = {n for mark in marks for n in range(max(mark - self.lookback, 0) + 1, mark + 1)}
        hit = max(filter(found, seen), default=0)
        for n in {hit, *stored} - {0}:
            entry = self.living(prefixes[n], now)
            if entry and n <= hit:
                entry.readable = min(entry.readable, now)
                entry.expires = max(entry.expires, now + (self.short if self.openai else entry.ttl))
            elif entry:
                entry.readable, entry.ttl = (
                    min(entry.readable, first_token),
                    max(entry.ttl, stored[n]),
                )
                entry.expires = max(entry.expires, now + stored[n])
            else:
                readable = now if n <= hit else first_token
                self.entries[prefixes[n]] = Entry(readable, now + stored[n], stored[n])
        a, b, c = (size(blocks[:n]) for n in (hit, max(hit, last_long), max(stored)))
        return a, c - a, b - a


class IntervalCache:
    """Keeps every prefix, and serves the longest one rounded down to a step."""

    def __init__(self, minimum, step, ttl):
        self.minimum, self.step, self.ttl = minimum, step, ttl
        self.entries = {}

    def serve(self, now, first_token, blocks):
        if size(blocks) < self.minimum:
            return 0
        read = 0
        for n in range(1, len(blocks) + 1):
            prefix = tuple(blocks[:n])
            entry = self.entries.get(prefix)
            alive = entry and entry.expires >= now
            if alive and entry.readable <= now:
                read = size(prefix) // self.step * self.step
            readable = min(entry.readable, first_token) if alive else first_token
            self.entries[prefix] = Entry(readable, now + self.ttl, self.ttl)
        return read if read >= self.minimum else 0
