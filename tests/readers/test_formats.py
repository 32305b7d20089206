import json

import pytest

from cacheworth.model.prompts import Flag, Level
from cacheworth.readers import read
from tests.readers import logs
from tests.readers.logs import CALLS, IN_EVERY_FORMAT, MODEL, offsets, rows, values, write

FIRST, SECOND, THIRD = CALLS


@pytest.mark.parametrize("layout", ["lines", "array", "indented"])
@pytest.mark.parametrize("name", IN_EVERY_FORMAT)
def test_one_set_of_calls_reads_alike_in_every_format(tmp_path, name, layout):
    records = IN_EVERY_FORMAT[name]
    written = {
        "lines": records,
        "array": [json.dumps(records, indent=1)],
        "indented": [json.dumps(record, indent=2) for record in records],
    }
    trace = read(write(tmp_path / "log", *written[layout]), strict=True)
    assert rows(trace) == [call.counts for call in CALLS]
    assert set(values(trace, "model")) == {MODEL}
    assert name in logs.UNDATED or offsets(trace) == [0, 60, 120]
    assert "swordfish" not in trace.frame.to_csv()


def test_a_raw_stream_capture_is_a_call_for_each_message(tmp_path):
    trace = read(write(tmp_path / "curl.txt", FIRST.sse, SECOND.sse), strict=True)
    assert rows(trace) == [FIRST.counts, SECOND.counts]


def test_an_interrupted_stream_stays_with_unknown_counts(tmp_path):
    chunk = {"id": "c", "object": "chat.completion.chunk", "model": "gpt-5", "choices": [{}]}
    line = {"api": "openai-chat", "response_sse": f"data: {json.dumps(chunk)}\n\n"}
    trace = read(write(tmp_path / "log", line))
    assert rows(trace, "model", "input_tokens", "output_tokens", "free") == [
        ("gpt-5", None, None, None)
    ]


def test_rejections_are_free_timeouts_unknown_and_token_counting_no_call(tmp_path):
    error = {"type": "error", "error": {"type": "rate_limit_error"}}
    counting = {"url": f"{logs.URL}/count_tokens", "status": 200, "response": {"input_tokens": 9}}
    lines = [logs.exchange(FIRST, status=429, response=error), logs.exchange(FIRST, status=504)]
    trace = read(write(tmp_path / "log", *lines, counting), strict=True)
    assert rows(trace, "kind", "free") == [("failed", True), ("failed", None)]


def test_a_timeout_with_an_error_body_is_not_free(tmp_path):
    line = logs.exchange(FIRST, status=504, response={"error": {"message": "timed out"}})
    assert rows(read(write(tmp_path / "log", line)), "kind", "free") == [("failed", None)]


def test_bodies_are_kept_apart_and_make_the_file_a_conversation(tmp_path):
    path = write(tmp_path / "log", logs.exchange(FIRST), logs.native(SECOND))
    trace = read(path)
    assert json.loads(trace.bodies[0]) == FIRST.request
    assert trace.bodies[1] is None
    assert rows(trace, "conversation", "provider") == [(str(path), "anthropic"), (None, None)]


def test_bedrock_is_priced_by_the_profile_in_its_url(tmp_path):
    profile = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
    url = f"https://bedrock-runtime.us-east-1.amazonaws.com/model/{profile}/invoke"
    trace = read(write(tmp_path / "log", {"url": url, "response": FIRST.response}))
    assert rows(trace, "model", "provider") == [(profile, "bedrock")]


def test_segments_give_blocks_and_a_prompt_size(tmp_path):
    trace = read(write(tmp_path / "log", logs.SEGMENTS))
    assert rows(trace) == [(2050, None, None, 12)]
    blocks = trace.prompts.of(0)[["tokens", "mark", "level", "flags"]].tolist()
    assert blocks == [(2000, 3600, Level.SYSTEM, 3), (50, 0, Level.CONVERSATION, 1)]
    assert str(values(trace, "timestamp")[0]) == "2027-01-01 00:00:30+00:00"
    assert "2027-01-01" in str(trace.assumptions[0])


@pytest.mark.parametrize(
    "moment",
    [
        "2026-10-05T11:00:00+02:00",
        "2026-10-05 09:00:00",
        logs.START,
        logs.START * 1e3,
        int(logs.START) * 10**9,
        str(logs.START),
    ],
)
def test_times_are_iso_text_or_epoch_numbers_of_any_unit(tmp_path, moment):
    assert offsets(read(write(tmp_path / "log", logs.native(FIRST, timestamp=moment)))) == [0]


def test_mooncake_blocks_match_within_a_file_only(tmp_path):
    trace = read([write(tmp_path / name, *logs.MOONCAKE) for name in "ab"])
    first, second, other = (trace.prompts.of(row) for row in range(3))
    assert first["tokens"].tolist() == [512, 512, 76]
    assert (first["flags"] & Flag.PARTIAL > 0).tolist() == [False, False, True]
    assert second.tolist() == first[:2].tolist()
    assert set(other["digest"]).isdisjoint(first["digest"])
    assert trace.seconds()[1] - trace.seconds()[0] == 1.5


def test_mooncake_hashes_that_do_not_cover_the_prompt_are_damage(tmp_path):
    odd = {"timestamp": 9, "input_length": 9000, "hash_ids": [0]}
    trace = read(write(tmp_path / "log", *logs.MOONCAKE, odd))
    assert (len(trace), [skip.line for skip in trace.skipped]) == (2, [3])


def test_kv_cache_tester_has_levels_subagents_and_an_unhashed_tail(tmp_path):
    trace = read(write(tmp_path / "log", logs.KV_TRACE))
    assert trace.prompts.of(0)[["tokens", "level"]].tolist() == [(64, 0), (64, 1), (64, 2), (8, 2)]
    assert rows(trace, "conversation", "agent") == [("trace", "main"), ("trace/a", "subagent")]
    assert trace.seconds()[1] - trace.seconds()[0] == 52


@pytest.mark.parametrize("as_lines", [False, True])
def test_gemini_cli_starts_a_call_when_its_input_was_ready(tmp_path, as_lines):
    messages = logs.GEMINI_CHAT["messages"]
    lines = [{"sessionId": "chat", "projectHash": "p"}, *messages, {"$set": {}}, messages[-1]]
    trace = read(write(tmp_path / "log", *(lines if as_lines else [logs.GEMINI_CHAT])), strict=True)
    assert rows(trace) == [(900, 0, None, 40), (1000, 800, None, 5)]
    assert (offsets(trace), values(trace, "turn_start")) == ([0, 9], [True, False])


def test_pi_follows_branches_and_counts_a_copied_session_once(tmp_path):
    entries = [
        logs.pi(FIRST, id="a"),
        logs.pi(SECOND, id="b", parentId="a"),
        {"type": "compaction", "id": "c", "parentId": "a", "timestamp": logs.at(100)},
        logs.pi(THIRD, id="d", parentId="c"),
    ]
    trace = read([write(tmp_path / "one", *entries), write(tmp_path / "two", *entries[:2])])
    first = values(trace, "request_id")[0]
    assert rows(trace, "previous_id", "compacted") == [(None, False), (first, False), (first, True)]


def test_litellm_response_cache_hits_are_free_and_keys_stay_out(tmp_path):
    lines = [
        logs.litellm(FIRST, api_key="sk-secret", session_id="alone"),
        logs.litellm(FIRST, cache_hit="True", startTime=logs.at(5), session_id="shared"),
        logs.litellm(SECOND, call_type="aembedding"),
        logs.litellm(
            THIRD,
            status="failure",
            metadata={"error_information": {"error_code": "429"}},
            session_id="shared",
        ),
    ]
    trace = read(write(tmp_path / "log", *lines), strict=True)
    assert rows(trace, "kind", "free", "conversation") == [
        (None, None, None),
        (None, True, "shared"),
        ("failed", True, "shared"),
    ]
    assert "sk-secret" not in trace.frame.to_csv()


def test_batch_results_take_their_requests_from_another_file(tmp_path):
    requests = [{"custom_id": name, "params": FIRST.request | {"system": name}} for name in "abc"]
    write(tmp_path / "requests.json", {"requests": requests})
    expired = {"custom_id": "a", "result": {"type": "expired"}}
    write(tmp_path / "results.jsonl", logs.batch_result(SECOND, "b"), expired)
    trace = read(tmp_path)
    assert [json.loads(body)["system"] for body in trace.bodies] == ["c", "b", "a"]
    assert rows(trace, "input_tokens", "free", "service_tier", "model") == [
        (None, None, "batch", MODEL),
        (SECOND.prompt, None, "batch", MODEL),
        (None, True, "batch", MODEL),
    ]


def test_accounting_cases_give_their_token_counts(shared, tmp_path):
    for case in json.loads((shared / "accounting-cases.json").read_text()):
        given, line = case["input"], {"api": case["api"], "model": case["model"]}
        events = "".join(f"data: {json.dumps(event)}\n\n" for event in given)
        forms = {
            "usage": [[line | {"usage": given}]],
            "stream_events": [
                [line | {"response_sse": events}],
                [line | {"response": given}],
                given,
            ],
            "span_attributes": [[given], [{"attributes": given}]],
        }.get(case["input_form"], [given, [json.dumps(given, indent=1)]])
        if case["input_form"] == "span_attributes":
            forms.append([logs.otlp(logs.span("a", "", given))])
        for records in forms:
            trace = read(write(tmp_path / "case", *records), strict=True)
            found = {"rounds": len(trace)}
            for name in [*logs.COUNTS, "reasoning_tokens"]:
                found[name] = None if None in values(trace, name) else sum(values(trace, name))
            assert found == {name: case["expected"][name] for name in found}, case["id"]


@pytest.mark.parametrize(
    ("folder", "calls"),
    [
        ("usage/pi", 471 + 13),
        ("usage/gemini-cli", 13),
        ("usage/litellm", 6),
        ("usage/batch", 4),
        ("usage/tracelab", 19),
        ("usage/bedrock-invocation-log", 2),
        ("prefix-hash/mooncake", 12031),
        ("recorded/bedrock", 35),
    ],
)
def test_public_traces_give_the_calls_their_notes_list(shared, folder, calls):
    # The notes leave out pi's 13 failed calls without tokens.
    trace = read(shared / "traces" / folder)
    assert (len(trace), trace.skipped) == (calls, ())


def test_the_closing_summary_of_an_agent_run_is_not_another_call(tmp_path):
    reply = {"type": "assistant", "uuid": "a", "message": FIRST.response}
    trace = read(
        write(tmp_path / "log", reply, {"type": "result", "usage": FIRST.usage}), strict=True
    )
    assert rows(trace) == [FIRST.counts]


def test_gemini_chunks_add_up_and_whole_responses_stay_apart(tmp_path):
    def chunk(prompt, output, **candidate):
        counts = {"promptTokenCount": prompt, "candidatesTokenCount": output}
        return {"candidates": [{"content": {}} | candidate], "usageMetadata": counts}

    records = [chunk(50, 1), chunk(50, 8, finishReason="STOP"), chunk(50, 3), chunk(70, 4)]
    trace = read(write(tmp_path / "log", *records))
    assert rows(trace, "input_tokens", "output_tokens") == [(50, 8), (50, 3), (70, 4)]


@pytest.mark.parametrize("lines", [1, 20])
def test_a_line_s_own_tier_outranks_that_in_its_usage(tmp_path, lines):
    line = logs.native(
        FIRST, service_tier="batch", usage=FIRST.usage | {"service_tier": "standard"}
    )
    assert (
        values(read(write(tmp_path / "log", *[line] * lines)), "service_tier") == ["batch"] * lines
    )
