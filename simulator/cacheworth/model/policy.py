"""Caching policies, and the short language they are written in."""

import re
from dataclasses import dataclass, replace
from typing import Literal, Self, cast

from cacheworth.model.duration import format_duration, is_duration, parse_duration
from cacheworth.model.errors import InputError

Kind = Literal["none", "default", "as-recorded", "ideal", "marks", "explicit"]
Ttl = float | Literal["short", "long"]

SCOPES = ("tools", "system", "conversation")
MAX_PINGS_PER_GAP = 1_000
_GRAMMAR = (
    "a policy is none, default, as-recorded, ideal, a TTL (5m, 1h, short, long), "
    "scopes with a TTL (system+tools:5m or system:1h,conversation:5m) or explicit:10m"
)


@dataclass(frozen=True)
class Breakpoint:
    place: str | int
    """A scope, or a number of blocks from the start (if negative, all but so many)."""
    ttl: Ttl


@dataclass(frozen=True)
class KeepAlive:
    interval: float
    stop_after: float


@dataclass(frozen=True)
class Policy:
    kind: Kind
    breakpoints: tuple[Breakpoint, ...] = ()
    resource_ttl: float | None = None
    recorded_ttl: Ttl | None = None
    """With `as-recorded`: the trace's own marks, all given this lifetime."""
    keep_alive: KeepAlive | None = None
    warm_up: Literal["warm", "prewarm"] | None = None
    """`warm` holds a burst until its first call has written; `prewarm` sends a call ahead of it."""

    @classmethod
    def parse(cls, text: str) -> Self:
        policy = cls("as-recorded")
        clauses = [clause.strip() for clause in text.lower().split(",")]
        extras = [c for c in clauses if c in ("warm", "prewarm") or c.startswith("ping")]
        main = [clause for clause in clauses if clause not in extras]
        if main in (["none"], ["default"], ["as-recorded"], ["ideal"]):
            policy = cls(cast(Kind, main[0]))
        elif len(main) == 1 and main[0].partition(":")[0] == "explicit":
            ttl = main[0].partition(":")[2]
            policy = cls("explicit", resource_ttl=_positive(ttl) if ttl else None)
        elif len(main) == 1 and main[0].startswith("as-recorded:"):
            policy = cls("as-recorded", recorded_ttl=_ttl(main[0].partition(":")[2].strip()))
        elif main:
            policy = cls("marks", tuple(point for c in main for point in _breakpoints(c)))
        places = [point.place for point in policy.breakpoints]
        if len(set(places)) < len(places):
            raise InputError("a scope is named twice")
        if extras and policy.kind in ("none", "ideal", "explicit"):
            raise InputError(f"{policy.kind} takes no {extras[0]}")
        for clause in extras:
            if clause.startswith("ping"):
                policy = replace(policy, keep_alive=_keep_alive(clause))
            else:
                policy = replace(policy, warm_up="warm" if clause == "warm" else "prewarm")
        return policy

    @property
    def marks_everything(self) -> bool:
        """A bare TTL: every scope, one lifetime."""
        places = {point.place for point in self.breakpoints}
        return places == set(SCOPES) and len({point.ttl for point in self.breakpoints}) == 1

    @property
    def sends_upkeep(self) -> bool:
        """Calls are made only for the cache's sake."""
        return self.keep_alive is not None or self.warm_up == "prewarm"

    @property
    def sets_system_apart(self) -> bool:
        """Tools or instructions have a mark that the conversation's does not stand in for."""
        ttls = {point.place: point.ttl for point in self.breakpoints}
        own = {ttl for place, ttl in ttls.items() if place in ("tools", "system")}
        return bool(own - {ttls.get("conversation")})

    def __str__(self) -> str:
        clauses: list[str] = [self.kind]
        if self.resource_ttl:
            clauses = [f"explicit:{format_duration(self.resource_ttl)}"]
        elif self.recorded_ttl:
            clauses = [f"as-recorded:{_ttl_text(self.recorded_ttl)}"]
        elif self.marks_everything:
            clauses = [_ttl_text(self.breakpoints[0].ttl)]
        elif self.breakpoints:
            by_ttl: dict[Ttl, list[str]] = {}
            for point in self.breakpoints:
                name = point.place if isinstance(point.place, str) else f"block{point.place}"
                by_ttl.setdefault(point.ttl, []).append(name)
            clauses = [f"{'+'.join(names)}:{_ttl_text(ttl)}" for ttl, names in by_ttl.items()]
        if ping := self.keep_alive:
            clauses.append(
                f"ping:{format_duration(ping.interval)}:{format_duration(ping.stop_after)}"
            )
        return ",".join([*clauses, *filter(None, [self.warm_up])])


@dataclass(frozen=True)
class PolicySet:
    """A policy for each group of rounds, as in `main=1h;subagent=5m`.

    A group is an agent, a model or `agent@model`; None is every round. The first match applies,
    and a round that matches none stays as recorded.
    """

    groups: tuple[tuple[str | None, Policy], ...]

    @classmethod
    def parse(cls, text: "str | Policy | PolicySet") -> "PolicySet":
        if isinstance(text, PolicySet):
            return text
        if isinstance(text, Policy):
            return cls(((None, text),))
        try:
            parts = [part.rpartition("=") for part in re.split(r"(?<!\\);", str(text))]
            named = [(name.strip().replace(r"\;", ";"), policy) for name, _, policy in parts]
            return cls(tuple((name or None, Policy.parse(policy)) for name, policy in named))
        except InputError as error:
            raise InputError(f"bad policy {text!r}: {error}") from None

    def __str__(self) -> str:
        return ";".join(for_group(name, policy) for name, policy in self.groups)


def for_group(name: str | None, policy: "Policy | str") -> str:
    """One clause of a policy set."""
    return name.replace(";", r"\;") + f"={policy}" if name else str(policy)


def _breakpoints(clause: str) -> list[Breakpoint]:
    names, colon, ttl_text = (part.strip() for part in clause.partition(":"))
    if not colon:
        bare_ttl = names in ("short", "long") or is_duration(names)
        names, ttl_text = ("+".join(SCOPES), names) if bare_ttl else (names, "short")
    places = [_place(name.strip()) for name in names.split("+")]
    return [Breakpoint(place, _ttl(ttl_text)) for place in places]


def _ttl(text: str) -> Ttl:
    return cast(Ttl, text) if text in ("short", "long") else _positive(text)


def _place(name: str) -> str | int:
    if block := re.fullmatch(r"block(-?[1-9]\d{0,8})", name):
        return int(block[1])
    if name not in SCOPES:
        raise InputError(f"{name!r} is not understood; {_GRAMMAR}")
    return name


def _keep_alive(clause: str) -> KeepAlive:
    name, *times = clause.split(":")
    if name != "ping" or len(times) != 2:
        raise InputError("write pings as ping:INTERVAL:STOP, such as ping:4m:30m")
    ping = KeepAlive(_positive(times[0]), _positive(times[1]))
    if not 1 <= ping.stop_after / ping.interval <= MAX_PINGS_PER_GAP:
        raise InputError(f"pings must stop after 1 to {MAX_PINGS_PER_GAP:,} intervals")
    return ping


def _positive(text: str) -> float:
    if not is_duration(text) or not (seconds := parse_duration(text)):
        raise InputError(f"{text!r} is not a lifetime; write it like 5m or 1h")
    return seconds


def _ttl_text(ttl: Ttl) -> str:
    return ttl if isinstance(ttl, str) else format_duration(ttl)
