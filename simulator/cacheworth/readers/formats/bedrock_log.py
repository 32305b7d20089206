"""Amazon Bedrock's model invocation logs."""

from typing import Any

from msgspec import Struct

from cacheworth.adapters import adapter_for
from cacheworth.readers.exchange import body_of, exchanged
from cacheworth.readers.log import Json, Reader
from cacheworth.readers.rounds import Round
from cacheworth.readers.times import Moment, to_seconds

_MAY_HAVE_RUN = frozenset({"ModelTimeoutException", "ModelStreamErrorException"})


class Invocation(Struct, rename="camel"):
    model_id: str
    input: dict[str, Any] = {}
    output: dict[str, Any] = {}
    operation: str = ""
    timestamp: Moment = None
    request_id: str | None = None
    account_id: str | None = None
    region: str | None = None
    error_code: str | None = None


class BedrockLog(Reader[Invocation]):
    name = "bedrock-log"
    record_type = Invocation
    fresh_start = rb"\{"

    @staticmethod
    def recognises(record: Json) -> bool:
        return record.get("schemaType") == "ModelInvocationLog" or (
            "modelId" in record and "inputTokenCount" in record["input"]
        )

    def owns(self, record: Invocation) -> bool:
        return "inputTokenCount" in record.input

    def take(self, record: Invocation) -> None:
        request = body_of(record.input.pop("inputBodyJson", None))
        response = record.output.pop("outputBodyJson", None)
        is_embedding = isinstance(response, dict) and {"embedding", "embeddings"} & response.keys()
        if is_embedding or record.operation == "CountTokens":
            return
        is_messages = request is not None and b'"anthropic_version"' in request
        call = Round(
            timestamp=to_seconds(record.timestamp),
            api="anthropic" if is_messages else "bedrock-converse",
            provider="bedrock",
            model=record.model_id,
            scope=record.account_id,
            # Elsewhere the model's name decides the rate.
            region=record.region if (record.region or "").startswith("us-gov") else None,
        )
        if not exchanged(self.log, call, request=request, response=response):
            return
        call.request_id = call.request_id or record.request_id
        if "inputTokenCount" in record.input:
            # The only counts where bodies are not logged, or too big and kept apart.
            counts = adapter_for("bedrock-converse").usage_columns(record.input | record.output)
            call.fill(counts)
        if record.error_code:
            call.fail(None if record.error_code in _MAY_HAVE_RUN or call.output_tokens else 400)
        self.log.add(call)
