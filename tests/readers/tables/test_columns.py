"""What a table's columns mean."""

import json

import pandas as pd
import pytest

import cacheworth
from cacheworth.model.errors import InputError
from cacheworth.readers import read

OPUS = "anthropic/claude-4.6-opus-20260205"


@pytest.mark.parametrize(
    ("text", "prompt"),
    [
        ("input_tokens,cached_input_tokens\n1000,400", 1000),
        ("input_tokens,cached_input_tokens\n100,400", 100),
        ("prompt_tokens,cache_read_input_tokens\n1000,400", 1000),
        ("promptTokenCount,cachedContentTokenCount\n1000,400", 1000),
        ("gen_ai.usage.input_tokens,gen_ai.usage.cache_read.input_tokens\n1000,400", 1000),
        ("usage.input_tokens,usage.input_tokens_details.cached_tokens\n1000,400", 1000),
        ("input_tokens,cache_read_input_tokens,cache_creation_input_tokens\n1000,400,50", 1450),
        ("inputTokens,cacheReadInputTokens,cacheWriteInputTokens\n1000,400,50", 1450),
        ("uncached_input_tokens,cached_input_tokens,cache_created_tokens\n600,400,50", 1000),
        ("tokens_in,cached,tokens_out,total_tokens\n1000,400,10,1010", 1000),
        ("tokens_in,cached,tokens_out,total_tokens\n1000,400,10,1410", 1400),
        ("input,cacheRead,output\n100,400,10", 500),
        ("tokens_in,cached\n1000,0", 1000),
    ],
)
def test_names_or_numbers_settle_what_input_includes(table, text, prompt):
    assert table(text).counts("input_tokens").tolist() == [prompt]


def test_otherwise_the_user_must_say(table):
    text = "input_tokens,cached_tokens\n1000,400"
    with pytest.raises(InputError, match="--input-includes-cached or --input-excludes-cached"):
        table(text)
    prompts = [
        table(text, input_includes_cached=b).counts("input_tokens")[0] for b in (True, False)
    ]
    assert prompts == [1000, 1400]


def test_one_providers_rows_settle_nothing_for_another(table):
    with pytest.raises(InputError, match="csv:3: nothing shows"):
        table("model,tokens_in,cached\nclaude-sonnet-4-5,5,9000\ngpt-5,9000,4096")


@pytest.mark.parametrize(
    ("text", "output"),
    [
        ("prompt_tokens,completion_tokens,reasoning_tokens\n9,200,150", 200),
        ("prompt_tokens,completion_tokens,reasoning_tokens,total_tokens\n9,200,150,359", 350),
        ("promptTokenCount,candidatesTokenCount,thoughtsTokenCount\n9,200,150", 350),
    ],
)
def test_output_includes_reasoning(table, text, output):
    assert table(text).counts("output_tokens").tolist() == [output]


def test_writes_by_lifetime(table):
    usage = table("prompt_tokens,cached,cache_write_5m,cache_write_1h\n900,0,200,300").usage
    assert (usage.cache_created_tokens[0], usage.cache_created_long_tokens[0]) == (500, 300)


def test_mapped_columns(table):
    text = "Sent,Got,Ticket\n10,2,T-1"
    trace = table(
        text, columns={"input_tokens": "sent", "output_tokens": "Got"}, conversation="Ticket"
    )
    assert (trace.usage.input_tokens[0], trace.label("conversation", 0)) == (10, "T-1")
    with pytest.raises(InputError, match="no column 'Lost'"):
        table("input_tokens,model\n1,m", columns={"output_tokens": "Lost"})
    with pytest.raises(InputError, match="NAME is one of"):
        table(text, columns={"inptu": "Sent"})


def test_two_columns_of_one_name_are_refused(table):
    with pytest.raises(InputError, match="two columns"):
        table("model,input_tokens,Input Tokens\nm,1,2")


def test_extras_are_kept_without_clashing_and_secrets_are_not():
    kept = {"team": "a", "region": "emea", "client": "acme", "prompt_version": "v2", "latency": 1.5}
    clashing = {"source": "web", "kind": "chat"}
    private = {
        "prompt": "SECRET",
        "Response Text": "SECRET",
        "api_key": "SECRET",
        "note": "sk-SECRET123",
    }
    row = {"model": "gpt-5", "input_tokens": 1000, "cached_input_tokens": 0, "output_tokens": 0}
    ledger = cacheworth.ledger(read(pd.DataFrame([row | kept | clashing | private])))
    found = ledger.frame.iloc[0].to_dict()
    assert (
        kept | {"source_in_log": "web", "kind_in_log": "chat", "kind": "call"}
    ).items() <= found.items()
    assert found["total_cost"] == 0.00125
    assert ledger.totals(by="region").index.tolist() == ["emea"]
    assert "SECRET" not in ledger.trace.frame.to_csv() + json.dumps(ledger.summary())


def test_a_frame_is_left_as_it_was_and_its_time_index_is_read():
    frame = pd.DataFrame({"model": ["m"], "input_tokens": [5.0]}, pd.to_datetime(["2026-10-13"]))
    before = frame.copy()
    assert read(frame).seconds().tolist() == [1791849600]
    pd.testing.assert_frame_equal(frame, before)


def test_a_bare_id_marks_duplicates_only_if_whole_rows_repeat(table):
    header, name = "id,model,input_tokens\n", "4f1c2a9e-77b0-4c1d-9a55"
    assert len(table(f"{header}{name},m,5\n{name},m,5")) == 1
    assert len(table(f"{header}{name},m,5\n{name},m,6")) == 2


def test_openrouter_activity(table):
    trace = table(
        "created_at,cost_total,byok_usage_inference,tokens_prompt,tokens_completion,tokens_cached,"
        "model_permaslug,provider_name,variant,time_to_first_token_ms,app_name\n"
        f"2026-03-28 17:05:29.036,0.05125,0,10000,50,0,{OPUS},Google,standard,500,A\n"
        f"2026-03-28 17:06:00,0.002,0.04,8000,0,0,{OPUS},Anthropic,standard,,A\n"
        "2026-03-28 17:07:00,0,0,9000,40,100,z-ai/glm-4.5-air,Z.AI,free,,B\n"
    )
    assert (trace.label("provider", 0), trace.label("app", 2)) == ("openrouter/Google", "B")
    assert (trace.seconds("first_token_at") - trace.seconds())[0] == pytest.approx(0.5)
    frame = cacheworth.ledger(trace).frame
    assert frame["total_cost"].fillna(-1).tolist() == [0.05125, -1, 0]
    assert frame["reported_cost"].tolist() == [0.05125, 0.042, 0]


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_litellm_spend_log(tmp_path, ending):
    usage = {"prompt_tokens": 3000, "completion_tokens": 10, "cache_creation_input_tokens": 500}
    usage["prompt_tokens_details"] = {"cached_tokens": 2000}
    row = {"call_type": "acompletion", "startTime": pd.Timestamp("2026-10-13"), "spend": 0.004}
    row |= {"model": "claude-sonnet-4-5", "prompt_tokens": 3000, "completion_tokens": 10}
    row |= {"metadata": json.dumps({"usage_object": usage}), "api_key": "SECRET", "team_id": "a"}
    rows = [row | {"call_type": "aembedding"}, row | {"team_id": "b"}, row | {"cache_hit": "True"}]
    getattr(pd.DataFrame(rows), f"to_{ending}")(tmp_path / f"spend.{ending}", index=False)
    ledger = cacheworth.ledger(read(tmp_path / f"spend.{ending}", strict=True))
    assert ledger.frame[["team_id", "total_cost"]].to_numpy().tolist() == [
        ["b", 0.004125],
        ["a", 0],
    ]
    assert ledger.trace.seconds()[0] == 1791849600
    assert "SECRET" not in ledger.trace.frame.to_csv()


@pytest.mark.parametrize("wrapper", [None, "metadata"])
def test_round_metadata_holds_allocations(table, wrapper):
    call = {"input_tokens": 9000, "cached_input_tokens": 6000, "output_tokens": 100}
    rounds = [
        call
        | {
            "cache_status": "created",
            "cache_created_tokens": 6000,
            "estimated_cache_storage_cost": 0.0005,
        },
        call | {"cache_status": "reused"},
        call | {"cache_status": "fallback", "cached_input_tokens": 0, "cache_created_tokens": None},
    ]
    known = {"model": "gemini-2.5-flash", "timestamp": "2026-10-13"}
    lines = [json.dumps(known | ({wrapper: each} if wrapper else each)) for each in rounds]
    frame = cacheworth.ledger(table("\n".join(lines), "rounds.jsonl")).frame
    assert frame["estimated_cost"].tolist() == [0.00133, 0.00133, 0.00295]
    assert frame["estimated_cache_storage_cost"].fillna(-1).tolist() == [0.0005, 0, -1]
