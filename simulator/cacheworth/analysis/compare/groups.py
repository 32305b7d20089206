"""The parts of a trace that can each have a policy of their own, and what is worth trying."""

from dataclasses import dataclass

import numpy as np

from cacheworth.analysis.replay import Subject
from cacheworth.analysis.replay.routes import Route
from cacheworth.analysis.replay.schedule import planned_ttl
from cacheworth.catalog.observed import Client
from cacheworth.model.arrays import UNKNOWN, Ints
from cacheworth.model.duration import format_duration, is_duration, parse_duration
from cacheworth.model.policy import Policy
from cacheworth.model.prompts import Level
from cacheworth.model.wording import listed

_AGENT_TITLES = {"main": "main agent", "subagent": "subagents"}
_RESOURCE_TTLS = ("10m", "1h")


@dataclass(frozen=True, eq=False)
class Group:
    selector: str | None
    """What a policy calls it; None if it is the whole trace."""
    title: str | None
    agent: str | None
    routes: list[Route]
    rounds: Ints
    client: Client | None
    dated: bool
    has_long_marks: bool
    """Most of the rounds with marks have a long one."""
    shows_system: bool
    """The end of the system prompt is known."""
    uses_resources: bool
    never_read: bool
    """Every round reports that it read nothing."""
    has_own_marks: bool
    """The trace marks something other than whole prompts."""

    @property
    def can_switch_off(self) -> bool:
        return any(route.cache.marks and not route.cache.interval for route in self.routes)

    @property
    def setting(self) -> str | None:
        """What the user of a ready-made client sets to choose the TTL."""
        return ((self.client and self.client.ttl_settings) or {}).get(self.agent or "main")

    def ttls(self) -> list[str]:
        rules = next((route.cache.marks for route in self.routes if route.cache.marks), None)
        if rules is None:
            return []
        offered = [format_duration(ttl) for ttl in (rules.short_ttl, rules.long_ttl) if ttl]
        # Nothing expires between undated rounds, which would always favour the short TTL.
        return offered if self.dated else [offered[-1 if self.has_long_marks else 0]]

    def shortens_unseen(self, policy: Policy) -> bool:
        """Whether it gives up a long TTL on rounds that cannot show what would then expire."""
        route = next((route for route in self.routes if route.cache.marks), None)
        if self.dated or not self.has_long_marks or route is None:
            return False
        asked = [policy.recorded_ttl, *(point.ttl for point in policy.breakpoints)]
        sent = {format_duration(planned_ttl(route, ttl)) for ttl in asked if ttl}
        return policy.kind == "default" or bool(sent - set(self.ttls()))

    def as_sent(self, policy: str) -> str:
        """A TTL that the models lack goes by the name of the one that the adapter sends."""
        routes = [route for route in self.routes if route.cache.marks]
        if not is_duration(policy):
            return policy
        sent = {planned_ttl(route, parse_duration(policy)) for route in routes}
        return format_duration(sent.pop()) if len(sent) == 1 else policy

    def stock_policies(self) -> list[str]:
        """What makes sense for this group's providers, simplest first."""
        ttls = self.ttls()
        policies = list(ttls) + ["default"] * self.uses_resources
        if self.has_own_marks and self.client is None and len(ttls) > 1:
            policies += [f"as-recorded:{ttl}" for ttl in ttls]
        if self.shows_system and self.client is None:
            policies += [f"system+tools:{ttl}" for ttl in ttls]
            policies += [f"system+tools:{long},conversation:{ttls[0]}" for long in ttls[1:]]
            if self.dated and any(route.has_resources for route in self.routes):
                policies += [f"explicit:{ttl}" for ttl in _RESOURCE_TTLS]
        return policies


def groups_of(subject: Subject, *, by_model: bool = False, by_agent: bool = True) -> list[Group]:
    """One group for each vendor (or model) and, where the trace has several, each agent."""
    cells = [cell for cell in subject.cells if cell[0].model is not None]
    agents = {agent or "main" for _, agent, _ in cells}
    split_agents = by_agent and len(agents) > 1 and agents <= set(_AGENT_TITLES)
    found: dict[tuple[str, str | None], list[tuple[Route, Ints]]] = {}
    for route, agent, rounds in cells:
        model = route.model
        maker = model and (model.id if by_model else model.vendor or model.id)
        key = (str(maker), (agent or "main") if split_agents or len(agents) == 1 else None)
        found.setdefault(key, []).append((route, rounds))
    split_makers = len({maker for maker, _ in found}) > 1
    return [
        _group(subject, parts, maker if split_makers else None, agent, split_agents)
        for (maker, agent), parts in found.items()
    ]


def group_of_rows(subject: Subject, groups: list[Group]) -> Ints:
    """Each of the trace's rounds' group; those in none get the number after the last."""
    numbers = np.full(len(subject.trace), len(groups))
    for number, group in enumerate(groups):
        numbers[subject.rows[group.rounds]] = number
    # A cache resource's own rows, and failed calls, belong with their model's rounds.
    of_route = np.full(len(subject.routes), len(groups))
    of_route[subject.route_of] = numbers[subject.rows]
    return np.where(numbers == len(groups), of_route[subject.all_route_of], numbers)


def _group(
    subject: Subject,
    parts: list[tuple[Route, Ints]],
    maker: str | None,
    agent: str | None,
    split_agents: bool,
) -> Group:
    routes = [route for route, _ in sorted(parts, key=lambda part: -len(part[1]))]
    rounds = np.concatenate([rounds for _, rounds in parts])
    client, recorded = subject.usual_client(rounds), subject.recorded
    end = recorded.cached_end[rounds]
    names = listed([route.model.id for route in routes if route.model], 2)
    agent_title = _AGENT_TITLES.get(agent or "") if split_agents or client else None
    return Group(
        selector="@".join(filter(None, [agent if split_agents else None, maker])) or None,
        title=" on ".join(filter(None, [agent_title, maker and names])) or None,
        agent=agent,
        routes=routes,
        rounds=rounds,
        client=client,
        dated=subject.timing.undated[rounds].mean() < 0.5,
        has_long_marks=_has_long_marks(subject, rounds, routes),
        shows_system=_shows_system(subject, rounds),
        never_read=not subject.moved
        and not subject.all_usage.cached_input_tokens[subject.rows[rounds]].any(),
        has_own_marks=bool((recorded.marked[rounds] & (end < 0.9 * subject.tokens[rounds])).any()),
        uses_resources=any(route.has_resources for route in routes)
        and not np.isnan(subject.trace.seconds("storage_seconds")).all(),
    )


def _has_long_marks(subject: Subject, rounds: Ints, routes: list[Route]) -> bool:
    short = min((route.cache.marks.short_ttl for route in routes if route.cache.marks), default=0)
    block, owner = subject.blocks.marked
    long = subject.recorded.long & subject.recorded.marked | (subject.recorded.long_end > 0)
    long[owner[subject.blocks.blocks["mark"][block] > short]] = True
    marked = subject.recorded.marked.copy()
    marked[owner] = True
    return bool(2 * long[rounds].sum() > marked[rounds].sum())


def _shows_system(subject: Subject, rounds: Ints) -> bool:
    blocks, has_blocks = subject.blocks, subject.has_blocks[rounds]
    if subject.scenario.shared_prefix_tokens is None and has_blocks.mean() < 0.5:
        return False
    if not has_blocks.all() and subject.scenario.shared_prefix_tokens is not None:
        return True
    last = blocks.last_where(blocks.blocks["level"] != Level.CONVERSATION)
    return bool((last[blocks.place[rounds[has_blocks]]] != UNKNOWN).any())
