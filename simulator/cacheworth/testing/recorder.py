"""Records the calls of a real HTTP client as a native trace."""

import atexit
import logging
import os
import secrets
import weakref
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from time import time
from types import ModuleType
from typing import Any, Final, Self, TypeVar, cast

import msgspec

from cacheworth.adapters import Endpoint, api_of_url
from cacheworth.catalog import Catalog
from cacheworth.model.errors import InputError
from cacheworth.testing.clock import TIMES, Times
from cacheworth.testing.libraries import library_of
from cacheworth.testing.lines import RESOURCE_METHODS, Lines
from cacheworth.testing.tee import tee_for

Client = TypeVar("Client")

SALT_VARIABLE: Final = "CACHEWORTH_SALT"
MAX_WAITING_CALLS: Final = 1000
"""Calls beyond this many that are still to be written are lost, so that memory stays bounded."""


@dataclass
class _Call:
    request: "weakref.ref[Any]"
    library: ModuleType
    endpoint: Endpoint
    sent: bytes
    times: Times
    status: int | None = None
    encoding: str = "identity"
    streamed: bool = False
    chunks: list[bytes] = field(default_factory=list)

    def receive(self, chunk: bytes) -> None:
        if self.streamed and self.times.first_token_at is None:
            self.times = self.times._replace(first_token_at=time())
        self.chunks.append(chunk)

    def received(self) -> str:
        headers = {"content-encoding": self.encoding}
        return str(self.library.Response(200, headers=headers, content=b"".join(self.chunks)).text)


class Recorder:
    """Appends a line to `path` for each model call: salted block hashes, sizes, times and usage.

    Traces share prefixes only if they share a `salt`, which is by default the environment's
    `CACHEWORTH_SALT`, or else random. `keep_bodies` stores the prompts themselves instead.
    """

    def __init__(
        self, path: str | Path, *, salt: str | bytes | None = None, keep_bodies: bool = False
    ) -> None:
        self.path = Path(path).expanduser().absolute()
        self.lost = 0
        """Calls that could not be recorded."""
        try:
            self._append(b"")
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror}") from None
        salt = salt or os.environ.get(SALT_VARIABLE) or secrets.token_bytes(32)
        self._lines = Lines(os.fsencode(salt), Catalog.load(), keep_bodies)
        self._attached: weakref.WeakSet[Any] = weakref.WeakSet()
        self._closed = False
        self._reset()
        atexit.register(self.close)

    def attach(self, client: Client) -> Client:
        """Hook an httpx or httpx2 client, sync or async, and return it."""
        library = library_of(client)
        if client not in self._attached:
            self._attached.add(client)
            is_async = isinstance(client, library.AsyncClient)
            on_request, on_response = partial(self._on_request, library), self._on_response
            hooks = cast(Any, client).event_hooks
            hooks["request"].append(_awaitable(on_request) if is_async else on_request)
            hooks["response"].append(_awaitable(on_response) if is_async else on_response)
        return client

    def flush(self) -> None:
        """Wait until every finished call is in the file."""
        if not self._closed:
            self._tidy()
            self._writer.submit(int).result()

    def close(self) -> None:
        """Write what is left, unanswered calls included, and record no more."""
        atexit.unregister(self.close)
        self._closed = True
        if self._process == os.getpid():
            self._writer.shutdown()
            while self._in_flight:
                self._write(self._in_flight.popitem()[1])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._writer = ThreadPoolExecutor(1, "cacheworth-recorder")
        self._in_flight: dict[int, _Call] = {}
        self._waiting: set[int] = set()

    def _tidy(self) -> None:
        if self._process != os.getpid():  # Threads do not survive a fork.
            self._reset()
        # No hook runs when a call times out or loses its connection; its request is just let go.
        for key, call in list(self._in_flight.items()):
            if call.request() is None:
                self._queue(key)

    def _on_request(self, library: ModuleType, request: Any) -> None:
        with self._contained():
            endpoint = api_of_url(str(request.url), request.method)
            recorded = endpoint and endpoint.operation in ("generate", *RESOURCE_METHODS)
            if endpoint and recorded and not self._closed:
                self._tidy()
                # A body that is streamed belongs to the transport, and can be read only once.
                sent = request.read() if isinstance(request.stream, library.ByteStream) else b""
                call = _Call(weakref.ref(request), library, endpoint, sent, Times(time()))
                self._in_flight[id(request)] = call

    def _on_response(self, response: Any) -> None:
        with self._contained():
            key = id(response.request)
            call = self._in_flight.get(key)
            if call is None or call.request() is not response.request:
                return
            if response.is_redirect:
                del self._in_flight[key]
                return
            call.status, call.times = (
                response.status_code,
                response.extensions.get(TIMES, call.times),
            )
            call.streamed = "event-stream" in response.headers.get("content-type", "")
            if response.is_stream_consumed:
                call.receive(response.content)
                self._on_end(key, call)
            else:
                call.encoding = response.headers.get("content-encoding", call.encoding)
                ended = partial(self._on_end, key, call)
                response.stream = tee_for(call.library)(response.stream, call.receive, ended)

    def _on_end(self, key: int, call: _Call) -> None:
        with self._contained():
            call.times = call.times._replace(finished_at=call.times.finished_at or time())
            if self._in_flight.get(key) is call:
                self._queue(key)

    def _queue(self, key: int) -> None:
        if (call := self._in_flight.pop(key, None)) is None:
            return
        if len(self._waiting) >= MAX_WAITING_CALLS:
            self._lose("the writer has fallen behind")
            return
        self._waiting.add(id(call))
        self._writer.submit(self._write, call)

    def _write(self, call: _Call) -> None:
        with self._contained():
            self._waiting.discard(id(call))
            line = self._lines.line(
                call.endpoint, call.times, call.sent, call.status, call.received()
            )
            if line is not None:
                self._append(msgspec.json.encode(line) + b"\n")

    def _append(self, line: bytes) -> None:
        # One unbuffered write in append mode keeps the lines of several processes apart.
        with open(self.path, "ab", buffering=0, opener=partial(os.open, mode=0o600)) as file:
            file.write(line)

    @contextmanager
    def _contained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._lose(type(error).__name__)  # The message might quote a prompt.

    def _lose(self, cause: str) -> None:
        self.lost += 1
        level = logging.WARNING if self.lost == 1 else logging.DEBUG
        logging.getLogger("cacheworth").log(
            level, "A call is missing from %s: %s", self.path, cause
        )


def _awaitable(hook: Callable[[Any], None]) -> Callable[[Any], Awaitable[None]]:
    async def run(value: Any) -> None:
        hook(value)

    return run
