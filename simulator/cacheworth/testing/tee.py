"""Watches a response's bytes go by, at the pace of whoever reads them."""

from collections.abc import AsyncIterator, Callable, Iterator
from functools import cache
from types import ModuleType
from typing import Any


class Tee:
    def __init__(
        self, stream: Any, on_chunk: Callable[[bytes], None], on_close: Callable[[], None]
    ) -> None:
        self._stream, self._on_chunk, self._on_close = stream, on_chunk, on_close

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            self._on_chunk(chunk)
            yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._on_chunk(chunk)
            yield chunk

    def close(self) -> None:
        self._on_close()
        self._stream.close()

    async def aclose(self) -> None:
        self._on_close()
        await self._stream.aclose()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@cache
def tee_for(library: ModuleType) -> type[Tee]:
    """A response reads only streams of its own library's classes."""
    return type("Tee", (Tee, library.SyncByteStream, library.AsyncByteStream), {})
