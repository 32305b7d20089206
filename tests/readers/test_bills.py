"""Logs in each format, priced with the bundled table. Expected costs are worked out by hand."""

import json
from decimal import Decimal

import pytest

import cacheworth
from tests.readers.logs import write

AT = "2026-12-15T12:00:00Z"
CLAUDE = {
    "id": "msg_01aaaaaaaaaaaaaaaaaaaaaa",
    "type": "message",
    "model": "claude-sonnet-4-5-20250929",
    "usage": {
        "input_tokens": 1000,
        "cache_read_input_tokens": 0,
        "cache_creation_input_tokens": 0,
        "output_tokens": 100,
    },
}
GEMINI_USAGE = {"promptTokenCount": 1000, "cachedContentTokenCount": 0, "candidatesTokenCount": 100}
GEMINI = {"modelVersion": "gemini-2.5-flash", "usageMetadata": GEMINI_USAGE}


@pytest.fixture
def bill(tmp_path):
    """The total cost of some records, in millionths of a dollar."""

    def priced(*records):
        trace = cacheworth.read(write(tmp_path / "log", *records), strict=True)
        cost = cacheworth.ledger(trace).totals()["total_cost"]
        return None if cost is None else cost * Decimal(10**6)

    return priced


@pytest.mark.parametrize(
    ("record", "cost"),
    [
        ({"key": "a", "response": GEMINI}, (300 + 250) / 2),
        ({"status": "", "processed_time": AT, "request": {}, "response": GEMINI}, (300 + 250) / 2),
        ({"custom_id": "a", "status": "", "request": {}, "response": CLAUDE}, (3000 + 1500) / 2),
        ({"recordId": "a", "modelInput": {}, "modelOutput": CLAUDE}, (3000 + 1500) / 2),
        ({"key": "a", "error": {"code": 3}}, 0),
        ({"status": "Bad Request", "processed_time": AT, "request": {}, "response": {}}, 0),
        ({"recordId": "a", "modelInput": {}, "error": {"errorCode": 400}}, 0),
        ({"custom_id": "a", "result": {"type": "expired"}}, 0),
        ({"custom_id": "a", "result": {"type": "succeeded"}}, None),
        ({"custom_id": "a", "response": {"status_code": 200}}, None),
        ({"custom_id": "a", "response": CLAUDE}, 3000 + 1500),  # no batch: someone's own log
    ],
)
def test_batch_results(bill, record, cost):
    assert bill(record) == cost


CHAT_USAGE = {
    "prompt_tokens": 1000,
    "completion_tokens": 100,
    "prompt_tokens_details": {"cached_tokens": 0},
    "cache_creation_input_tokens": 0,
}
SEARCHED = {"prompt_tokens_details": {"cached_tokens": 0, "web_search_requests": 2}}
ON_VERTEX = "https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/x"


@pytest.mark.parametrize(
    ("model", "usage", "fields", "cost"),
    [
        ("claude-opus-5", {"speed": "fast", "inference_geo": "us"}, {}, 7500 * 22 / 10),
        ("claude-opus-5", {"speed": None, "inference_geo": "not_available"}, {}, 5000 + 2500),
        ("vertex_ai/claude-opus-5", {}, {"api_base": ON_VERTEX}, 7500 * 11 / 10),
        ("gpt-5.5", {}, {"api_base": "https://eu.api.openai.com/v1"}, 8000 * 11 / 10),
        ("gpt-5", {}, {"model_parameters": {"service_tier": "flex"}}, (1250 + 1000) / 2),
        ("gemini/gemini-3.8-flash", SEARCHED, {}, 750 + 375 + 2 * 14_000),
        ("gemini/gemini-2.5-flash", SEARCHED, {}, 300 + 250 + 35_000),
    ],
)
def test_litellm_keeps_what_sets_the_rate(bill, model, usage, fields, cost):
    record = {"call_type": "acompletion", "startTime": AT, "model": model, **fields}
    assert bill(record | {"metadata": {"usage_object": CHAT_USAGE | usage}}) == cost


def test_the_asked_tier_stands_in_for_the_served_one(bill):
    line = {"api": "openai-chat", "request": {"model": "gpt-5", "service_tier": "priority"}}
    assert bill(line | {"usage": CHAT_USAGE}) == 2 * 2250
    assert bill(line | {"response": {"service_tier": "default", "usage": CHAT_USAGE}}) == 2250


def test_vertex_is_told_by_its_own_fields(bill):
    """The Gemini API bills 2.5 Pro as 3.8 Flash from December 2026, and Vertex does not."""
    usage = GEMINI_USAGE | {"trafficType": "ON_DEMAND"}
    response = {"modelVersion": "gemini-2.5-pro", "createTime": AT, "usageMetadata": usage}
    assert bill(response) == 1250 + 1000
    resource = {
        "name": "projects/1/locations/us-central1/cachedContents/9",
        "model": "projects/p/locations/us-central1/publishers/google/models/gemini-2.5-pro",
        "createTime": AT,
        "expireTime": "2026-12-15T13:00:00Z",
        "usageMetadata": {"totalTokenCount": 100_000},
    }
    assert bill(resource) == 125_000 + 450_000


def test_an_open_model_is_not_billed_by_its_maker_elsewhere(bill):
    assert bill({"model": "deepseek-r1", "prompt_eval_count": 1000, "eval_count": 100}) is None
    line = {"timestamp": AT, "model": "deepseek/deepseek-v4-pro", "usage": CHAT_USAGE}
    routed = bill(line | {"api": "openrouter"})
    assert routed == bill(line | {"api": "openai-chat", "provider": "openrouter"}) != 660 + 198


def test_govcloud_has_its_own_rate(bill):
    model, region = "anthropic.claude-sonnet-4-5-20250929-v1:0", "us-gov-west-1"
    url = f"https://bedrock-runtime.{region}.amazonaws.com/model/{model}/invoke"
    logged = {"schemaType": "ModelInvocationLog", "modelId": model, "region": region}
    assert bill({"url": url, "response": CLAUDE}) == 4500 * 12 / 10
    assert bill(logged | {"output": {"outputBodyJson": CLAUDE}}) == 4500 * 12 / 10


@pytest.mark.parametrize(
    ("model", "item", "more"),
    [
        ("gpt-5", "image_generation_call", {}),
        ("grok-4.3", "custom_tool_call", {"num_server_side_tools_used": 3}),
    ],
)
def test_a_hosted_tool_without_a_rate_is_not_free(bill, model, item, more):
    usage = {"input_tokens": 9, "input_tokens_details": {"cached_tokens": 0}, "output_tokens": 1}
    response = {"object": "response", "model": model, "output": [{"type": item}]}
    assert bill(response | {"usage": usage | more}) is None


@pytest.mark.parametrize(
    ("model", "attributes", "cost"),
    [
        ("gpt-5", {"openai.request.service_tier": "flex"}, 2250 / 2),
        (
            "gpt-5",
            {"ai.response.providerMetadata": json.dumps({"openai": {"serviceTier": "flex"}})},
            2250 / 2,
        ),
        ("gpt-5.5", {"server.address": "eu.api.openai.com"}, 8000 * 11 / 10),
        ("gemini-2.5-flash", {"llm.token_count.prompt_details.audio": 0}, 300 + 250),
        ("gemini-2.5-flash", {"llm.token_count.prompt_details.audio": 900}, None),
        ("gemini-2.5-flash", {"gen_ai.usage.total_tokens": 3100}, None),
        ("deepseek-r1", {"gen_ai.provider.name": "ollama"}, None),
        (
            "claude-sonnet-4-5",
            {
                "gen_ai.usage.cache_creation.input_tokens": 900,
                "gen_ai.usage.cache_creation.ephemeral_1h_input_tokens": 900,
                "gen_ai.usage.details.web_search_requests": 2,
            },
            100 * 3 + 900 * 6 + 1500 + 2 * 10_000,
        ),
    ],
)
def test_spans_keep_what_sets_the_rate(bill, model, attributes, cost):
    counts = {"input_tokens": 1000, "output_tokens": 100, "cache_read.input_tokens": 0}
    stated = {f"gen_ai.usage.{name}": tokens for name, tokens in counts.items()}
    stated |= {"gen_ai.operation.name": "chat", "gen_ai.request.model": model}
    assert bill({"startTime": AT, "attributes": stated | attributes}) == cost


TIERED = {
    "input_priority": 600,
    "input_priority_cache_read": 400,
    "output_priority": 60,
    "output_priority_reasoning": 40,
}


@pytest.mark.parametrize(
    ("model", "usage", "cost"),
    [
        ("gpt-5", TIERED | {"input": 0, "output": 0}, 2 * (750 + 50 + 1000)),
        ("gpt-5", TIERED, 2 * (750 + 50 + 1000)),
        ("gpt-4o", {"input": 0, "input_text_tokens": 1000}, 2500 + 1000),
        ("gpt-4o", {"input_text_tokens": 1000}, 2500 + 1000),
        ("gpt-4o", {"output": 20, "output_rejected_prediction_tokens": 80}, 2500 + 1000),
        ("gpt-4o", {"cost_center": 7, "total": 1107}, 2500 + 1000),
        ("gemini-2.5-flash", {"toolUsePromptTokenCount": 5000, "total": 6100}, 1800 + 250),
        ("gemini-2.5-flash", {"input": 100, "input_audio_tokens": 900}, None),
        ("gemini-2.5-flash", {"total": 3100}, None),
        ("gpt-5.6-sol", {"cache_write_tokens": 1000, "ttl_12h_tokens": 1000}, 12_500 + 3000),
    ],
)
def test_langfuse_loses_no_count(bill, model, usage, cost):
    usage = {"input": 1000, "input_cached_tokens": 0, "output": 100, "total": 1100} | usage
    record = {"type": "GENERATION", "startTime": AT, "model": model, "usageDetails": usage}
    assert bill(record) == cost


CLAUDE_ROW = {"model": "claude-opus-5", "timestamp": AT}
WRITTEN = CLAUDE["usage"] | {"cache_creation_input_tokens": 900}
CHAT_ROW = {"model": "gpt-5", "prompt_tokens": 1000, "cached_tokens": 0, "completion_tokens": 100}


@pytest.mark.parametrize(
    ("row", "cost"),
    [
        (CLAUDE_ROW | WRITTEN | {"cache_creation_1h_input_tokens": 900}, 7500 + 9000),
        (CLAUDE_ROW | WRITTEN | {"cache_creation": {"ephemeral_1h_input_tokens": 900}}, 16_500),
        (CLAUDE_ROW | CLAUDE["usage"] | {"server_tool_use": {"web_search_requests": 2}}, 27_500),
        (CLAUDE_ROW | CLAUDE["usage"] | {"usage.service_tier": "batch"}, 7500 / 2),
        (CLAUDE_ROW | CLAUDE["usage"] | {"message.usage.speed": "fast"}, 7500 * 2),
        (CHAT_ROW | {"tier": "batch"}, 2250 / 2),
        (CHAT_ROW | {"tier": "priority"}, 2250),  # as likely a customer's plan
        (CHAT_ROW | {"total_tokens": 1100, "input_audio_tokens": 0}, 2250),
        (CHAT_ROW | {"input_audio_tokens": 900}, None),
        (CHAT_ROW | {"total_tokens": 3100}, None),
    ],
)
def test_tables_keep_what_sets_the_rate(bill, row, cost):
    assert bill(row) == cost


@pytest.mark.parametrize(
    ("column", "text"),
    [
        ("userprompt", "swordfish"),
        ("user", "Tell me about the plan to buy swordfish futures"),
        ("endpoint", "https://example.test/v1?api-key=swordfish"),
        ("upstream", "https://me:swordfish@example.test"),
        ("caller", "gsk_swordfish" + "a" * 20),
    ],
)
def test_private_cells_stay_out_of_the_ledger(tmp_path, column, text):
    row = CHAT_ROW | {column: text, "team": "Billing and payments"}
    frame = cacheworth.ledger(cacheworth.read(write(tmp_path / "log", row))).frame
    assert "swordfish" not in frame.to_csv()
    assert frame["team"].tolist() == ["Billing and payments"]


def test_pi_pays_for_its_summaries(bill):
    usage = {"input": 1000, "output": 100, "cacheRead": 0, "cacheWrite": 0}
    reply = {"role": "assistant", "model": "claude-opus-5", "usage": usage}
    entries = [
        {"type": "message", "id": "a", "timestamp": AT, "message": reply},
        {"type": "compaction", "id": "b", "timestamp": AT, "usage": usage | {"output": 400}},
    ]
    assert bill(*entries) == bill(*entries, *entries) == 5000 + 2500 + 5000 + 10_000


def test_a_tool_with_no_listed_fee_leaves_only_the_total_unknown(tmp_path):
    usage = {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 0}, "output_tokens": 0}
    response = {"object": "response", "model": "gpt-5", "usage": usage}
    response["output"] = [{"type": "file_search_call"}]
    ledger = cacheworth.ledger(write(tmp_path / "log", response))
    ledger.write(tmp_path / "ledger.csv")
    for each in (ledger, cacheworth.ledger(tmp_path / "ledger.csv")):
        assert each.totals()["estimated_cost"] == Decimal("0.00125")
        assert each.totals()["total_cost"] is None
        assert list(each.unknown_reasons) == ["a server tool's fee is not in the price table"]


def test_a_gateways_other_charges_are_listed(tmp_path):
    call = {"call_type": "completion", "spend": 0.1, "model": "gpt-5", "prompt_tokens": 5}
    batch = {"call_type": "aretrieve_batch", "spend": 12.5}
    [skip] = cacheworth.read(write(tmp_path / "log", call, batch)).skipped
    assert skip.reason.endswith(": 1, for which the log states $12.50")
    assert not skip.damaged
