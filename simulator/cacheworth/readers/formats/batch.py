"""The input and result files of Anthropic's and OpenAI's batch APIs."""

from typing import Any

from msgspec import Raw, Struct

from cacheworth.readers.exchange import add_exchange, body_of, endpoint_of
from cacheworth.readers.log import Json, Reader
from cacheworth.readers.rounds import NO_JSON, Role, Round


class Result(Struct):
    type: str
    message: dict[str, Any] | None = None


class Response(Struct):
    status_code: int | None = None
    body: dict[str, Any] | None = None


class Line(Struct):
    custom_id: str | int
    params: Raw = NO_JSON
    result: Result | None = None
    url: str | None = None
    body: Raw = NO_JSON
    response: Response | None = None


class BatchFiles(Reader[Line]):
    name = "batch"
    record_type = Line
    fresh_start = rb"\{"

    @staticmethod
    def recognises(record: Json) -> bool:
        parts = ("params", "result", "body", "response", "error")
        return "custom_id" in record and not record.keys().isdisjoint(parts)

    def owns(self, record: Line) -> bool:
        return bool(record.params or record.result or record.body or record.response)

    def take(self, record: Line) -> None:
        api = "anthropic" if record.params or record.result else None
        call = Round(api=api, service_tier="batch", link=f"{api}:{record.custom_id}")
        if record.params or record.body:
            call.role, endpoint = Role.BATCH_REQUEST, endpoint_of(record.url)
            if api or endpoint:
                request = body_of(record.params or record.body)
                add_exchange(self.log, call, request=request, endpoint=endpoint)
            return
        call.role = Role.BATCH_RESULT
        response = record.response or Response()
        body = record.result.message if record.result else response.body
        if body is None:
            # Errored, cancelled and expired requests are not billed.
            call.kind, call.free = "failed", True
        add_exchange(self.log, call, response=body, status=response.status_code)
