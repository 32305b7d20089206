"""Duplicates, nested spans and cache resources."""

import pytest

from cacheworth.readers import read
from tests.readers import logs
from tests.readers.logs import CALLS, at, otlp, rows, span, values, write

FIRST, SECOND, THIRD = CALLS


def test_a_call_in_several_formats_keeps_its_most_complete_copy(tmp_path):
    partial = {k: v for k, v in FIRST.attributes.items() if "cache" not in k}
    write(tmp_path / "a.json", otlp(span("a", "", partial)))
    write(tmp_path / "b.jsonl", FIRST.response)
    write(tmp_path / "c.jsonl", logs.exchange(FIRST))
    trace = read([tmp_path, tmp_path / "c.jsonl", str(tmp_path / "*.jsonl")])
    assert rows(trace, "source_file", "cache_created_tokens") == [(str(tmp_path / "c.jsonl"), 3000)]


@pytest.mark.parametrize("identifier", [None, "msg_REDACTED_1", "<id>", "chatcmpl-xxxxxxxx", ""])
def test_equal_calls_without_a_real_id_count_twice(tmp_path, identifier):
    line = logs.native(FIRST, request_id=identifier)
    assert len(read(write(tmp_path / "log", line, line))) == 2


def test_a_short_id_joins_only_calls_of_one_size(tmp_path):
    lines = [logs.native(call, request_id="chatcmpl-123") for call in (FIRST, SECOND, FIRST)]
    assert rows(read(write(tmp_path / "log", *lines))) == [FIRST.counts, SECOND.counts]


def usage(prompt, output, operation="chat"):
    counts = {"gen_ai.usage.input_tokens": prompt, "gen_ai.usage.output_tokens": output}
    return counts | {"gen_ai.operation.name": operation}


def test_parent_spans_in_another_file_do_not_count_again(tmp_path):
    write(
        tmp_path / "a.json",
        otlp(span("x", "step", usage(100, 1)), span("y", "wrap", usage(200, 2))),
    )
    parents = [
        span("agent", "", usage(300, 3, "invoke_agent")),
        span("step", "agent", {"name": "step"}),
        span("wrap", "agent", usage(200, 2)),
    ]
    write(tmp_path / "b.json", otlp(*parents))
    assert values(read(tmp_path), "input_tokens") == [100, 200]


def test_a_call_whose_tool_made_another_call_counts_beside_it(tmp_path):
    spans = [span("outer", "", usage(500, 9)), span("inner", "outer", usage(40, 2))]
    assert values(read(write(tmp_path / "log", otlp(*spans))), "input_tokens") == [500, 40]


def test_spans_without_usage_count_only_if_nothing_else_reports_them(tmp_path):
    bare = {"gen_ai.operation.name": "chat"}
    spans = [
        *(span("outer", "", usage(500, 9)), span("inner", "outer", bare)),
        span("lost", "", bare),
        span("rejected", "", bare | {"error.type": "429"}, status={"code": 2}),
        span("embedding", "", usage(7, 0, "embeddings")),
        *(span("loop", "pool", {}), span("pool", "loop", {})),
    ]
    trace = read(write(tmp_path / "log", otlp(*spans)))
    assert rows(trace, "input_tokens", "free") == [(500, None), (None, None), (None, True)]


def test_a_span_input_smaller_than_its_cache_counts_excludes_them(tmp_path):
    net = SECOND.attributes | {"gen_ai.usage.input_tokens": SECOND.plain}
    assert rows(read(write(tmp_path / "log", net))) == [SECOND.counts]


API = "https://generativelanguage.googleapis.com/v1beta"
BOOKING = ("kind", "cache_created_tokens", "storage_seconds")


def resource(name, lifetime, tokens=5000):
    times = {"createTime": at(0), "expireTime": at(lifetime)}
    head = {"name": f"cachedContents/{name}", "model": "models/gemini-2.5-pro"}
    return head | times | {"usageMetadata": {"totalTokenCount": tokens}}


def creation(name):
    return {
        "url": f"{API}/cachedContents",
        "request": {"ttl": "300s"},
        "response": resource(name, 299.7),
    }


def answer(cached):
    counts = {
        "promptTokenCount": 6000,
        "cachedContentTokenCount": cached,
        "candidatesTokenCount": 5,
    }
    return {"modelVersion": "gemini-2.5-pro", "usageMetadata": counts}


def use(name, second, **result):
    line = {"url": f"{API}/models/gemini-2.5-pro:generateContent", "timestamp": at(second)}
    line["request"] = {"cachedContent": f"cachedContents/{name}"}
    return line | (result or {"response": answer(5000)})


def test_a_resource_is_booked_on_its_first_attempt_with_its_extended_lifetime(tmp_path):
    update = {"url": f"{API}/cachedContents/a", "method": "PATCH", "response": resource("a", 900)}
    write(tmp_path / "1.jsonl", use("a", 20))
    write(tmp_path / "2.jsonl", creation("a"), use("a", 10, status=503), update, creation("idle"))
    assert rows(read(tmp_path), *BOOKING) == [
        (None, 0, None),
        ("failed", 5000, 900),
        ("allocation", 5000, 300),
    ]


def test_resources_under_a_placeholder_name_belong_to_their_file(tmp_path):
    for name in "ab":
        write(tmp_path / name, creation("REDACTED_1"), use("REDACTED_1", 5))
    assert rows(read(tmp_path), *BOOKING) == [(None, 5000, 300)] * 2


def test_bare_responses_find_their_resource_by_model_and_size(tmp_path):
    records = [resource("a", 600), answer(2048), answer(5000), answer(5000)]
    trace = read(write(tmp_path / "log", *records))
    assert rows(trace, *BOOKING) == [(None, None, None), (None, 5000, 600), (None, 0, None)]


def test_an_instrument_that_mostly_excludes_the_cache_is_taken_to_do_so_always(tmp_path):
    calls = [*CALLS, logs.Call(200, 9000, 3000, 100, 5)]
    path = write(
        tmp_path / "log", *(c.attributes | {"gen_ai.usage.input_tokens": c.plain} for c in calls)
    )
    trace = read(path)
    assert (values(trace, "input_tokens")[-1], len(trace.assumptions)) == (12_100, 1)
    assert values(read(path, input_includes_cached=True), "input_tokens")[-1] == 9000


def test_a_short_id_seen_again_an_hour_later_is_another_call(tmp_path):
    lines = [logs.native(FIRST, request_id="chatcmpl-1", timestamp=at(t)) for t in (0, 2, 3600)]
    assert logs.offsets(read(write(tmp_path / "log", *lines))) == [0, 3600]


def test_a_creation_whose_answer_was_lost_allocates_an_unknown_amount(tmp_path):
    lost = creation("a") | {"response": None}
    lookup = {"url": f"{API}/cachedContents/a", "method": "GET", "status": 200}
    assert rows(read(write(tmp_path / "log", lost, lookup)), *BOOKING) == [
        ("allocation", None, 300)
    ]
