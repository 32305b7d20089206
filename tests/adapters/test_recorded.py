import gzip
import json

import numpy as np
import pytest

from cacheworth.adapters import adapter_for, api_of_url, sse_events
from cacheworth.model.options import Options

FITTED_ON = ("braintrust", "datastories", "dd-trace-py", "fantasy", "genai", "pydantic-ai")


@pytest.fixture(scope="module")
def calls(shared, model):
    """Each recorded model call: its file's name, adapter, model, body and columns."""
    found = []
    for path in sorted(shared.glob("traces/recorded/*/*.jsonl*")):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
            for call in map(json.loads, lines):
                endpoint = api_of_url(call["url"], call.get("method", "POST"))
                if endpoint.operation == "generate":
                    adapter, body = adapter_for(endpoint.api), call["request"]
                    response = call.get("response") or adapter.merge_stream(
                        sse_events(call["response_sse"])
                    )
                    resolved = model(body.get("model") or endpoint.model, endpoint.provider)
                    found.append(
                        (path.name, adapter, resolved, body, adapter.response_columns(response))
                    )
    assert len(found) > 600
    return found


def test_every_request_parses_and_every_usage_maps(calls):
    for name, adapter, model, body, columns in calls:
        is_held = body.get("cachedContent") or body.get("previous_response_id")
        assert (len(adapter.parse(body, model)) == 0) == bool(is_held), name
        assert columns["input_tokens"] >= (columns["cached_input_tokens"] or 0), name
        assert columns["output_tokens"] is not None, name


def test_moving_the_marks_of_a_real_request_leaves_its_prompt_alone(calls):
    options = Options(prompt_cache={"scopes": ["tools", "system", "conversation"]})
    for name, adapter, model, body, _ in {call[0]: call for call in calls}.values():
        plan = adapter.plan(options, model)
        before, after = adapter.parse(body, model), adapter.parse(adapter.apply(body, plan), model)
        assert before["digest"].tolist() == after["digest"].tolist(), name
        assert (after["mark"] > 0).any() == bool(plan.marks), name


def test_the_share_before_claudes_last_mark_on_projects_that_were_not_fitted(calls):
    errors = []
    for name, adapter, model, body, columns in calls:
        cached = (columns["cached_input_tokens"] or 0) + (columns["cache_created_tokens"] or 0)
        is_whole = not columns.get("web_search_requests")
        if (
            model
            and model.vendor == "anthropic"
            and cached
            and is_whole
            and not name.startswith(FITTED_ON)
        ):
            blocks = adapter.parse(body, model)
            prefix = blocks["tokens"].cumsum()
            share = prefix[blocks["mark"] > 0][-1] / prefix[-1]
            errors.append(abs(share - cached / columns["input_tokens"]))
    assert len(errors) > 90
    assert np.mean(np.array(errors) <= 0.05) >= 0.98
