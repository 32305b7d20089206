"""The input and result files of batch APIs."""

from typing import Any, Final

from msgspec import Raw, Struct, field

from cacheworth.adapters import adapter_of_response
from cacheworth.model.notes import Assumption
from cacheworth.readers.exchange import add_exchange, body_of, endpoint_of
from cacheworth.readers.log import Json, Reader
from cacheworth.readers.rounds import NO_JSON, Role, Round
from cacheworth.readers.times import Moment, to_seconds

KEYED_RESPONSES: Final = Assumption(
    "Lines with only a key and a Gemini response",
    "are billed at the batch rate",
    "the Gemini API writes its batch results in this form",
)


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
    """Anthropic's and OpenAI's."""

    name = "batch"
    record_type = Line
    fresh_start = rb"\{"

    @staticmethod
    def recognises(record: Json) -> bool:
        if adapter_of_response(record.get("response")):
            return False
        parts = ("params", "result", "body", "response", "error")
        return "custom_id" in record and not record.keys().isdisjoint(parts)

    def owns(self, record: Line) -> bool:
        answered = record.response and (record.response.status_code or record.response.body)
        return bool(record.params or record.result or record.body or answered)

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
        succeeded = (
            record.result.type == "succeeded" if record.result else response.status_code == 200
        )
        if body is None and not succeeded:
            # Errored, cancelled and expired requests are not billed.
            call.kind, call.free = "failed", True
        add_exchange(self.log, call, response=body, status=response.status_code)


class CloudLine(Struct):
    processed_time: Moment = None
    request: Raw = NO_JSON
    response: dict[str, Any] | None = None
    model_input: Raw = field(default=NO_JSON, name="modelInput")
    model_output: dict[str, Any] | None = field(default=None, name="modelOutput")
    status: Any = None
    error: Any = None


class CloudBatch(Reader[CloudLine]):
    """The results of the Gemini API, Vertex and Bedrock, whose usage does not name the tier."""

    name = "cloud-batch"
    record_type = CloudLine
    fresh_start = rb"\{"

    @staticmethod
    def recognises(record: Json) -> bool:
        keys = record.keys()
        if "modelInput" in keys:
            return "modelOutput" in keys or "error" in keys
        if "request" in keys and isinstance(record.get("status"), str):
            return "processed_time" in keys or ("custom_id" in keys and not keys & {"api", "url"})
        if keys - {"metadata"} == {"key", "response"}:
            return "usageMetadata" in record["response"]
        return keys == {"key", "error"}

    def owns(self, record: CloudLine) -> bool:
        return bool(record.processed_time or record.model_input)

    def take(self, record: CloudLine) -> None:
        call = Round(service_tier="batch", timestamp=to_seconds(record.processed_time))
        if record.model_input or record.request:
            call.provider = "bedrock" if record.model_input else "vertex"
        else:
            self.log.assume(KEYED_RESPONSES)
        response = record.model_output or record.response or None
        if response is None and (record.error or record.status):
            call.kind, call.free = "failed", True
        request = body_of(record.model_input or record.request) if response else None
        add_exchange(self.log, call, request=request, response=response)
