import json
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cacheworth.adapters import (
    ADAPTERS,
    adapter_for,
    adapter_of_response,
    adapter_of_usage,
    api_of_url,
    sse_events,
)
from cacheworth.model.errors import InputError
from cacheworth.model.usage import Pass, Usage, UsageColumns

CLAUDE = adapter_for("anthropic")
N = None


def claude(ordinary, read, written, output, **more):
    return {
        "input_tokens": ordinary,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "output_tokens": output,
        **more,
    }


def chat(prompt=100, completion=10, **more):
    return {"prompt_tokens": prompt, "completion_tokens": completion, **more}


def counts(columns):
    return tuple(columns[name] for name in Usage._fields)


def streamed(api, *events):
    adapter = adapter_for(api)
    return adapter.response_columns(adapter.merge_stream(events))


REASONED = {"completion_tokens_details": {"reasoning_tokens": 7}}
SPLIT_12H = {
    "cached_tokens": 5,
    "cache_write_tokens": 60,
    "cache_write_tokens_details": {"ttl_12h_tokens": 40},
}
SPLIT_1H = [{"ttl": "1h", "inputTokens": 30}, {"ttl": "5m", "inputTokens": 20}]
CASES = [
    ("anthropic", {"input_tokens": 9, "output_tokens": 2}, (9, N, N, N, 2, N)),
    ("anthropic", claude(1, 20, 300, 4), (321, 20, 300, N, 4, N)),
    (
        "anthropic",
        claude(
            1,
            0,
            N,
            4,
            cache_creation={"ephemeral_5m_input_tokens": 5, "ephemeral_1h_input_tokens": 7},
        ),
        (13, 0, 12, 7, 4, N),
    ),
    (
        "bedrock-converse",
        {
            "inputTokens": 3,
            "cacheReadInputTokens": 7,
            "cacheWriteInputTokens": 50,
            "cacheDetails": SPLIT_1H,
            "outputTokens": 2,
        },
        (60, 7, 50, 30, 2, N),
    ),
    (
        "bedrock-converse",
        {"inputTokens": 3, "cacheReadInputTokenCount": 7, "outputTokens": 2},
        (10, 7, N, N, 2, N),
    ),
    (
        "openai-responses",
        {"input_tokens": 100, "input_tokens_details": SPLIT_12H, "output_tokens": 2},
        (100, 5, 60, 40, 2, N),
    ),
    ("openai-chat", chat(**REASONED), (100, N, N, N, 10, 7)),
    ("openai-chat", chat(total_tokens=117, **REASONED), (100, N, N, N, 17, 7)),
    ("openai-chat", chat(total_tokens=150), (100, N, N, N, 50, N)),
    ("openai-chat", chat(prompt_tokens_details={"cached_tokens": 500}), (100, 500, N, N, 10, N)),
    ("xai", chat(**REASONED), (100, N, N, N, 17, 7)),
    ("xai", chat(total_tokens=110, **REASONED), (100, N, N, N, 10, 7)),
    (
        "deepseek",
        chat(prompt_cache_hit_tokens=64, prompt_cache_miss_tokens=36),
        (100, 64, N, N, 10, N),
    ),
    (
        "qwen",
        chat(prompt_tokens_details={"cached_tokens": 0, "cache_creation_input_tokens": 80}),
        (100, 0, 80, N, 10, N),
    ),
    (
        "qwen",
        chat(total_tokens=410, prompt_tokens_details={"cache_creation_input_tokens": 300}),
        (400, N, 300, N, 10, N),
    ),
    (
        "litellm",
        chat(
            cache_read_input_tokens=20,
            cache_creation_input_tokens=30,
            prompt_tokens_details={"cached_tokens": 20},
        ),
        (100, 20, 30, N, 10, N),
    ),
    ("gemini", {"promptTokenCount": 50, "thoughtsTokenCount": 9}, (50, N, N, N, 9, 9)),
    ("gemini", {"promptTokenCount": 50, "totalTokenCount": 50}, (50, N, N, N, 0, N)),
    (
        "gemini",
        {
            "prompt_token_count": 50,
            "cached_content_token_count": N,
            "tool_use_prompt_token_count": 8,
            "candidates_token_count": 3,
            "thoughts_token_count": 4,
            "total_token_count": 65,
        },
        (58, N, N, N, 7, 4),
    ),
    (
        "ollama",
        {"prompt_eval_count": 30, "prompt_eval_cached_count": 20, "eval_count": 5},
        (30, 20, N, N, 5, N),
    ),
]


@pytest.mark.parametrize(("api", "native", "expected"), CASES)
def test_native_counters_become_the_ledgers(api, native, expected):
    assert adapter_for(api).usage_map.read(native) == expected
    assert counts(adapter_for(api).usage_columns(native)) == expected


@pytest.mark.parametrize("named", ["openai-chat", "openrouter", "anthropic", "watsonx", None])
def test_counters_are_found_whichever_api_the_log_names(named):
    for api, native, expected in CASES:
        if api != "xai":
            assert counts(adapter_for(named).usage_columns(native)) == expected
            assert adapter_of_usage(native) is not None


@pytest.mark.parametrize("count", [-1, 1.5, "12", True, [3], float("nan"), float("inf"), 10**400])
@pytest.mark.parametrize("api", ADAPTERS)
def test_a_bad_count_is_an_error(api, count):
    adapter = adapter_for(api)
    with pytest.raises(InputError, match=adapter.usage_map.input[0]):
        adapter.usage_columns({adapter.usage_map.input[0]: count})


@given(st.sampled_from(sorted(ADAPTERS)), st.lists(st.integers(0, 10**6), min_size=6, max_size=6))
def test_a_round_trip_keeps_what_the_provider_counts_and_nothing_else(api, sizes):
    ordinary, read, short, long, answer, reasoning = sizes
    usage = Usage(
        ordinary + read + short + long, read, short + long, long, answer + reasoning, reasoning
    )
    mapping = adapter_for(api).usage_map
    has = (True, mapping.cached, mapping.created, mapping.created_long, True, mapping.reasoning)
    expected = tuple(count if paths else None for count, paths in zip(usage, has, strict=True))
    assert mapping.read(mapping.write(usage)) == expected
    columns = mapping.round_trip(UsageColumns(*np.array([usage]).T))
    assert [column[0] for column in columns] == [-1 if n is None else n for n in expected]


def test_columns_may_lack_paths():
    columns = CLAUDE.usage_map.read_columns(
        {"input_tokens": np.array([5, -1]), "cache_read_input_tokens": np.array([10, 10])}
    )
    assert columns.input_tokens.tolist() == [15, -1]
    assert columns.output_tokens.tolist() == [-1, -1]


def test_iterations_are_summed_and_the_advisor_keeps_its_model():
    iterations = [
        claude(10, 100, 0, 5, type="message"),
        claude(900, 0, 0, 70, type="advisor_message", model="claude-opus-5"),
        claude(20, 110, 0, 6, type="message"),
    ]
    columns = CLAUDE.usage_columns(claude(30, 210, 0, 11, iterations=iterations))
    assert counts(columns) == (1140, 210, 0, 0, 81, N)
    assert columns["prompt_tokens"] == 130
    assert columns["passes"][1] == Pass("advisor_message", Usage(900, 0, 0, 0, 70), "claude-opus-5")


@pytest.mark.parametrize(("category", "billed_input"), [("cyber", 60), ("bio", 110)])
def test_a_declined_attempt_is_billed_only_in_some_categories(category, billed_input):
    iterations = [claude(50, 0, 0, 0, type="message"), claude(60, 0, 0, 9, type="fallback_message")]
    response = {
        "content": [{"type": "fallback", "trigger": {"category": category}}],
        "usage": claude(60, 0, 0, 9, iterations=iterations),
    }
    assert CLAUDE.response_columns(response)["input_tokens"] == billed_input


@pytest.mark.parametrize(
    ("category", "output", "month", "free"),
    [("cyber", 0, 10, True), ("bio", 0, 10, False), ("bio", 0, 8, True), ("cyber", 3, 10, False)],
)
def test_refusals(category, output, month, free):
    refusal = {"stop_reason": "refusal", "stop_details": {"category": category}}
    at = datetime(2026, month, 1, tzinfo=UTC)
    columns = CLAUDE.response_columns({**refusal, "usage": claude(50, 0, 0, output)}, at)
    assert columns.get("free", False) is free


@pytest.mark.parametrize(
    ("api", "response", "expected"),
    [
        (
            "anthropic",
            {"usage": claude(1, 0, 0, 1, speed="fast", inference_geo="us", service_tier="batch")},
            {"speed": "fast", "region": "us", "service_tier": "batch"},
        ),
        (
            "anthropic",
            {"usage": claude(1, 0, 0, 1, server_tool_use={"web_search_requests": 2})},
            {"web_search_requests": 2},
        ),
        (
            "openai-responses",
            {
                "output": [
                    {"type": "web_search_call", "action": {"type": kind}}
                    for kind in ("search", "open_page")
                ]
            },
            {"web_search_requests": 1},
        ),
        ("openrouter", {"provider": "DeepInfra"}, {"provider": "openrouter/DeepInfra"}),
        (
            "openai-chat",
            {"created": 86400, "service_tier": "flex"},
            {"timestamp": datetime(1970, 1, 2, tzinfo=UTC), "service_tier": "flex"},
        ),
        (
            "openrouter",
            {
                "usage": chat(
                    cost=0.001, is_byok=True, cost_details={"upstream_inference_cost": 0.02}
                )
            },
            {"reported_cost": "0.021"},
        ),
        (
            "openrouter",
            {
                "usage": chat(
                    cost=2e-7, is_byok=False, cost_details={"upstream_inference_cost": 2e-7}
                )
            },
            {"reported_cost": "0.0000002"},
        ),
        (
            "gemini",
            {
                "usageMetadata": {
                    "promptTokenCount": 5,
                    "toolUsePromptTokenCount": 9,
                    "trafficType": "ON_DEMAND_FLEX",
                }
            },
            {"prompt_tokens": 5, "service_tier": "flex"},
        ),
        (
            "gemini",
            {
                "name": "projects/1/locations/x/cachedContents/a",
                "createTime": "2026-10-07T10:00:00Z",
                "expireTime": "2026-10-07T10:30:00Z",
                "usageMetadata": {"totalTokenCount": 80},
            },
            {
                "cache_resource": "cachedContents/a",
                "storage_seconds": 1800,
                "cache_created_tokens": 80,
                "input_tokens": None,
            },
        ),
    ],
)
def test_what_else_decides_the_price(api, response, expected):
    assert expected.items() <= adapter_for(api).response_columns(response).items()


@pytest.mark.parametrize(
    ("usage", "is_text"),
    [
        (chat(prompt_tokens_details={"audio_tokens": 0}), True),
        (chat(prompt_tokens_details={"audio_tokens": 9}), False),
        (chat(completion_tokens_details={"image_tokens": 9}), False),
        (
            {
                "promptTokenCount": 9,
                "promptTokensDetails": [{"modality": "IMAGE", "tokenCount": 9}],
            },
            True,
        ),
        (
            {
                "promptTokenCount": 9,
                "promptTokensDetails": [{"modality": "AUDIO", "tokenCount": 9}],
            },
            False,
        ),
    ],
)
def test_tokens_with_their_own_rates_are_not_priced_as_text(usage, is_text):
    assert ("unknown_reason" not in adapter_for(None).usage_columns(usage)) is is_text


START = {
    "type": "message_start",
    "message": {
        "id": "m",
        "usage": claude(2, 30, 400, 1, cache_creation={"ephemeral_1h_input_tokens": 400}),
    },
}


@pytest.mark.parametrize(
    ("closing", "expected"),
    [
        (claude(2, 30, 400, 50), (432, 30, 400, 400, 50, N)),
        (claude(N, N, N, 50), (432, 30, 400, 400, 50, N)),
        (claude(0, 0, 0, 50), (432, 30, 400, 400, 50, N)),
        (claude(9, 30, 500, 50), (539, 30, 500, 400, 50, N)),
        (None, (432, 30, 400, 400, N, N)),
    ],
)
def test_anthropic_streams_overwrite_and_a_cut_one_has_no_output(closing, expected):
    events = [START, {"type": "message_delta", "usage": closing}] if closing else [START]
    assert counts(streamed("anthropic", *events)) == expected
    assert START["message"]["usage"]["output_tokens"] == 1


def test_gemini_streams_keep_the_last_value_of_each_field():
    first = {
        "candidates": [{"index": 0}],
        "usageMetadata": {
            "promptTokenCount": 90,
            "cachedContentTokenCount": 60,
            "candidatesTokenCount": 2,
        },
    }
    last = {"candidates": [{"finishReason": "STOP"}], "usageMetadata": {"candidatesTokenCount": 8}}
    assert counts(streamed("gemini", first, last)) == (90, 60, N, N, 8, N)
    assert counts(streamed("gemini", first)) == (90, 60, N, N, N, N)


def test_openai_streams_have_usage_only_at_the_end():
    chunk = {"object": "chat.completion.chunk", "id": "c", "usage": None}
    assert counts(streamed("openai-chat", chunk)) == (N,) * 6
    assert counts(streamed("openai-chat", chunk, {**chunk, "usage": chat()}, chunk)) == (
        100,
        N,
        N,
        N,
        10,
        N,
    )
    created = {"type": "response.created", "response": {"service_tier": "auto", "usage": None}}
    done = {
        "type": "response.completed",
        "response": {"service_tier": "flex", "usage": {"input_tokens": 4}},
    }
    assert "service_tier" not in streamed("openai-responses", created)
    assert streamed("openai-responses", created, done)["service_tier"] == "flex"


def test_events_are_read_past_noise():
    text = ': ping\r\n\r\ndata: {"n": 1}\r\n\r\ndata: [DONE]\n\ndata: {"n": 2}\n\ndata: {"n'
    assert (
        list(sse_events(text)) == list(sse_events('[{"n": 1},\n{"n": 2}]')) == [{"n": 1}, {"n": 2}]
    )


@pytest.mark.parametrize(
    ("ttls", "expected"), [([], N), ([N], 300), (["1h", "1h"], 3600), (["1h", N], N)]
)
def test_a_requests_ttl_is_the_one_all_its_marks_share(ttls, expected):
    blocks = [{"text": "a", "cache_control": {"type": "ephemeral", "ttl": ttl}} for ttl in ttls]
    quoted = json.dumps({"cache_control": {"type": "ephemeral", "ttl": "2h"}})
    body = {"model": "m", "system": blocks, "messages": [{"role": "user", "content": quoted}]}
    assert CLAUDE.request_columns(body).get("request_ttl") == expected


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (
            "https://api.anthropic.com/v1/messages?beta=true",
            ("anthropic", "anthropic", N, N, "generate"),
        ),
        (
            "https://api.anthropic.com/v1/messages/count_tokens",
            ("anthropic", "anthropic", N, N, "other"),
        ),
        (
            "https://eu.api.openai.com/v1/responses",
            ("openai-responses", "openai", N, "eu", "generate"),
        ),
        (
            "https://a.openai.azure.com/openai/deployments/d/chat/completions",
            ("openai-chat", "azure", N, N, "generate"),
        ),
        ("https://api.x.ai/v1/chat/completions", ("xai", "xai", N, N, "generate")),
        (
            "https://bedrock-runtime.us-east-1.amazonaws.com/model/us.anthropic.c-v1%3A0/invoke",
            ("anthropic", "bedrock", "us.anthropic.c-v1:0", N, "generate"),
        ),
        (
            "https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers/anthropic/models/c@1:rawPredict",
            ("anthropic", "vertex", "c@1", "us-east5", "generate"),
        ),
        (
            "https://generativelanguage.googleapis.com/v1beta/cachedContents?key=k",
            ("gemini", "gemini", N, N, "cache-create"),
        ),
        ("https://proxy.example/v1/chat/completions", ("openai-chat", N, N, N, "generate")),
        ("https://example.com/?next=api.openai.com/v1/responses", None),
    ],
)
def test_urls(url, expected):
    assert api_of_url(url) == expected


def test_other_json_is_no_response():
    assert adapter_of_response({"type": "user", "text": "hello"}) is None
    assert adapter_of_response([1]) is None
