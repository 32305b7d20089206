"""HTTP archives, as browsers and proxies save them. Headers and queries are never read."""

import base64

from msgspec import Raw, Struct, field

from cacheworth.readers.exchange import add_exchange, body_of, endpoint_of
from cacheworth.readers.log import Json, Reader, decoder_for
from cacheworth.readers.rounds import Round
from cacheworth.readers.text import decode
from cacheworth.readers.times import Moment, to_seconds


class Content(Struct):
    text: str | None = None
    encoding: str | None = None

    def plain(self) -> str | None:
        if self.text and self.encoding == "base64":
            return base64.b64decode(self.text).decode(errors="replace")
        return self.text or None


class Request(Struct, rename="camel"):
    url: str
    method: str = "POST"
    post_data: Content | None = None


class Response(Struct):
    status: int = 0
    content: Content = field(default_factory=Content)


class Entry(Struct, rename="camel"):
    request: Request
    response: Response = field(default_factory=Response)
    started_date_time: Moment = None
    time: float | None = None


class Entries(Struct):
    entries: list[Raw]


class Archive(Struct):
    log: Entries


class Har(Reader[Archive]):
    name = "har"
    record_type = Archive

    @staticmethod
    def recognises(record: Json) -> bool:
        return isinstance(record["log"]["entries"], list)

    def take(self, record: Archive) -> None:
        for number, entry in enumerate(record.log.entries, 1):
            with self.log.skipping_faults(place=f"entry {number}: "):
                self._entry(decode(bytes(entry), decoder_for(Entry)))

    def _entry(self, entry: Entry) -> None:
        endpoint = endpoint_of(entry.request.url, entry.request.method)
        if endpoint is None:
            return
        call = Round(timestamp=to_seconds(entry.started_date_time), conversation=self.log.name)
        if call.timestamp and entry.time and entry.time > 0:
            call.finished_at = to_seconds(call.timestamp + entry.time / 1000)
        add_exchange(
            self.log,
            call,
            request=body_of((entry.request.post_data or Content()).plain()),
            response=entry.response.content.plain(),
            endpoint=endpoint,
            status=entry.response.status,
        )
