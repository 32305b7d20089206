"""Loops that numba compiles once there is enough work to repay loading it."""

import logging
from collections.abc import Callable
from functools import cache, cached_property, update_wrapper
from typing import Any, ClassVar, Generic, ParamSpec, TypeVar, cast

import numpy as np

from cacheworth.model.arrays import Floats

_P = ParamSpec("_P")
_R = TypeVar("_R")

INTERPRETED_ROWS = 10_000
"""Python runs this many rows in about the time that numba takes to load."""

_steps: list[Callable[..., Any]] = []


def step(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Mark a function that kernels call. It may use arrays but not allocate them."""
    _steps.append(function)
    return function


class Kernel(Generic[_P, _R]):
    """A loop over its first argument: an array, or a tuple whose first item is one."""

    rows_seen: ClassVar[int] = 0

    def __init__(self, function: Callable[_P, _R]) -> None:
        self.interpreted = function
        update_wrapper(self, function)

    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        Kernel.rows_seen += len(cast(Any, args[0][0] if isinstance(args[0], tuple) else args[0]))
        if Kernel.rows_seen > INTERPRETED_ROWS:
            return self.compiled(*args, **kwargs)
        with np.errstate(over="ignore"):  # Hashes wrap around.
            return self.interpreted(*args, **kwargs)

    @cached_property
    def compiled(self) -> Callable[_P, _R]:
        import numba

        _announce_compiling()
        while _steps:
            numba.extending.register_jitable(_nrt=False, forceinline=True)(_steps.pop())
        try:
            dispatcher = numba.njit(cache=True, nogil=True)(self.interpreted)
        except RuntimeError:  # Neither the install nor the home folder is writable.
            dispatcher = numba.njit(nogil=True)(self.interpreted)
        return cast(Callable[_P, _R], dispatcher)


def kernel(function: Callable[_P, _R]) -> Kernel[_P, _R]:
    return Kernel(function)


def load_compiler() -> None:
    """Do now the half second of setting up that the first compiled call would."""
    _size.compiled(np.zeros(0))


@kernel
def _size(values: Floats) -> int:
    return len(values)


@cache
def _announce_compiling() -> None:
    from numba.core import event

    class FirstCompile(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: object) -> None:
            if not self.said:
                self.said = True
                logging.getLogger("cacheworth").warning(
                    "Compiling part of the replay engine; this takes a few seconds and is kept."
                )

        def on_end(self, _: object) -> None: ...

    event.register("numba:compile", FirstCompile())
