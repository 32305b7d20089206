"""Tells which asyncio calls start together, by turns of the event loop and never by the time."""

import asyncio
import gc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from inspect import isasyncgen
from typing import Any, Final, TypeVar

T = TypeVar("T")

QUIET_TURNS: Final = 25
"""A task that is only yielding to the loop arrives within this many turns of the one before."""

_SDK_THREAD_HOPS: Final = frozenset({"anthropic._utils._sync", "openai._utils._sync"})
"""A client's first calls wait here for a thread, and so arrive at unpredictable times."""


@dataclass
class _Wave:
    over: "asyncio.Task[None]"
    calls: int = 0


class Waves:
    """Answers are held back until every task that could call without waiting has done so."""

    def __init__(self, together: Callable[[], AbstractContextManager[None]]) -> None:
        self._together = together
        self._open: dict[asyncio.AbstractEventLoop, _Wave] = {}

    async def join(self, call: Callable[[], T]) -> T:
        loop = asyncio.get_running_loop()
        wave = self._open.get(loop) or self._begin(loop)
        wave.calls += 1
        answer = call()
        await asyncio.shield(wave.over)
        return answer

    def _begin(self, loop: asyncio.AbstractEventLoop) -> _Wave:
        held = ExitStack()
        held.enter_context(self._together())
        held.callback(self._open.pop, loop)
        over = loop.create_task(self._settle(loop, held))
        over.add_done_callback(lambda _: held.close())  # It may be cancelled before it starts.
        return self._open.setdefault(loop, _Wave(over))

    async def _settle(self, loop: asyncio.AbstractEventLoop, held: ExitStack) -> None:
        await asyncio.sleep(0)  # An eager task would otherwise run before its wave exists.
        wave, seen = self._open[loop], 0
        with held:
            while _any_task_in_sdk_thread() or wave.calls > seen:
                seen = wave.calls
                for _ in range(QUIET_TURNS):
                    await asyncio.sleep(0)


def _any_task_in_sdk_thread() -> bool:
    tasks = asyncio.all_tasks()
    return any(name in _SDK_THREAD_HOPS for task in tasks for name in _modules(task.get_coro()))


def _modules(awaited: Any) -> Iterator[str | None]:
    """The module of each coroutine in a chain of awaits, outermost first."""
    while awaited is not None:
        if frame := getattr(awaited, "cr_frame", None):
            yield frame.f_globals.get("__name__")
            awaited = awaited.cr_await
        else:
            # What `async for` awaits shows its generator only to the garbage collector.
            generator = next(filter(isasyncgen, gc.get_referents(awaited)), None)
            awaited = generator and generator.ag_await
