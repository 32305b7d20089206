"""One request and its response as a round, for the offline provider and the recorder alike."""

from datetime import UTC, datetime

import msgspec

from cacheworth.adapters import Endpoint, adapter_for
from cacheworth.adapters.wire import Json, label
from cacheworth.readers.rounds import Round
from cacheworth.testing.clock import Times
from cacheworth.testing.formats import FORMATS


def round_of(endpoint: Endpoint, times: Times, body: Json, response: Json | None) -> Round:
    adapter = adapter_for(endpoint.api)
    call = Round(api=endpoint.api, **times._asdict())
    if endpoint.provider == "bedrock":
        call.model = endpoint.model  # Only the URL has the inference profile, which sets the price.
    if response:
        call.fill(adapter.response_columns(response, datetime.fromtimestamp(times.timestamp, UTC)))
    call.body = msgspec.json.encode(body)
    call.fill(adapter.request_columns(call.body))
    call.fill({"provider": endpoint.provider, "model": endpoint.model, "region": endpoint.region})
    call.previous_id = label(body, "previous_response_id")
    if endpoint.api in FORMATS and FORMATS[endpoint.api].output_limit(body) == 0:
        call.kind = "warm-up"
    return call
