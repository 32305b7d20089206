import base64
import hashlib
import json
import struct
import zlib

import numpy as np
import pytest

from cacheworth.adapters import adapter_for, parse_requests, reading
from cacheworth.adapters.media import page_count, pixel_size
from cacheworth.model.errors import RefusedError
from cacheworth.model.prompts import LOOKUP_ONLY, Flag, Level

CLAUDE, RESPONSES, CHAT, GEMINI, CONVERSE = map(
    adapter_for, ("anthropic", "openai-responses", "openai-chat", "gemini", "bedrock-converse")
)
TOOLS, SYSTEM, CONVERSATION = Level
TOOL = {"name": "look", "input_schema": {"type": "object", "title": "Look"}}
MARK = {"type": "ephemeral"}
HOUR = {"type": "ephemeral", "ttl": "1h"}
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 1000, 750) + bytes(50_000)
IMAGE = {
    "type": "image",
    "source": {"media_type": "image/png", "data": base64.b64encode(PNG).decode()},
}
THOUGHT = {"type": "thinking", "thinking": "hm", "signature": "s" * 5000}
CALL = {"type": "tool_use", "id": "a", "name": "look", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "seen"}


def text(words, marker=None):
    return {"type": "text", "text": words, "cache_control": marker}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def claude(*messages, **fields):
    return {
        "tools": [TOOL],
        "system": "rules",
        "messages": messages or [user(text("hi"))],
        **fields,
    }


def flagged(blocks, flag):
    return np.flatnonzero(blocks["flags"] & int(flag)).tolist()


def first_lost(before, after):
    """The level of the first block with content that is no longer shared."""
    digests = zip(before["digest"], after["digest"], strict=False)
    shared = next((index for index, (a, b) in enumerate(digests) if a != b), len(before))
    return next((b["level"] for b in before[shared:] if b["flags"] & int(Flag.STEP)), None)


@pytest.mark.parametrize(
    ("change", "lost"),
    [
        ({"tools": [{**TOOL, "name": "see"}]}, TOOLS),
        ({"tools": [{**TOOL, "input_schema": {"title": "Look", "type": "object"}}]}, TOOLS),
        ({"tools": [dict(reversed(TOOL.items()))]}, None),
        ({"tools": [TOOL, {"name": "later", "defer_loading": True}]}, None),
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}, TOOL]}, SYSTEM),
        ({"system": [text("rules", HOUR)]}, None),
        ({"system": [text("x-anthropic-billing-header: 1"), text("rules")]}, None),
        ({"speed": "fast"}, SYSTEM),
        ({"tool_choice": {"type": "auto"}, "temperature": 0}, None),
        ({"tool_choice": {"type": "any"}}, CONVERSATION),
        ({"thinking": {"type": "disabled"}, "output_config": {"effort": "high"}}, None),
        ({"thinking": {"type": "adaptive"}}, CONVERSATION),
        ({"output_config": {"effort": "low"}}, CONVERSATION),
        ({"messages": [{"role": "user", "content": "hi"}]}, None),
        ({"messages": [user(text("hi"), IMAGE)]}, CONVERSATION),
    ],
)
def test_what_a_change_loses_on_claude(change, lost, model):
    sonnet = model("claude-sonnet-4-6")
    assert (
        first_lost(CLAUDE.parse(claude(), sonnet), CLAUDE.parse(claude(**change), sonnet)) == lost
    )


@pytest.mark.parametrize(
    ("change", "lost"),
    [
        ({"reasoning": {"effort": "none"}, "tool_choice": "none"}, None),
        ({"input": [{"role": "user", "content": [{"type": "input_text", "text": "hi"}]}]}, None),
        ({"reasoning": {"effort": "high"}}, TOOLS),
        ({"parallel_tool_calls": False}, TOOLS),
        ({"text": {"format": {"type": "json_object"}}}, SYSTEM),
    ],
)
def test_what_a_change_loses_on_openai(change, lost, model):
    body = {"tools": [{"type": "function", "name": "look"}], "instructions": "rules", "input": "hi"}
    before, after = (RESPONSES.parse(each, model("gpt-5.2")) for each in (body, body | change))
    assert first_lost(before, after) == lost


def test_a_digest_depends_on_content_alone():
    expected = hashlib.sha256(b'["user","text","hi"]').digest()[:8]
    assert CLAUDE.parse(claude(), None)["digest"][-1] == struct.unpack("<q", expected)[0]


@pytest.mark.parametrize(("name", "kept"), [("claude-sonnet-4-5", 1), ("claude-sonnet-4-6", 2)])
def test_earlier_thinking_is_kept_or_stripped_by_model(name, kept, model):
    turn = [user(text("go")), assistant(THOUGHT, CALL), user(RESULT)]
    parts = CLAUDE.parts(claude(*turn, *turn), model(name))
    assert [part.kind for part in parts].count("thinking") == kept


def test_thinking_after_an_edit_is_refused_or_dropped(model):
    fable = model("claude-fable-5-1")
    thought = {**THOUGHT, "signature": CLAUDE.thinking_signature(claude(), fable)}
    body = claude(user(text("hi")), assistant(thought, CALL), user(RESULT))
    intact = CLAUDE.parse(body, fable)
    edited = {**body, "system": "other rules"}
    with pytest.raises(RefusedError, match="after an edit"):
        CLAUDE.parse(edited, fable)
    dropping = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    assert len(CLAUDE.parse({**edited, "thinking": dropping}, fable)) == len(intact) - 1


@pytest.mark.parametrize(("provider", "steps"), [("anthropic", 3), ("bedrock", 7)])
def test_a_run_of_tool_blocks_is_one_position_on_the_claude_api(provider, steps, model):
    body = {"messages": [user(text("go")), assistant(*[CALL] * 3), user(*[RESULT] * 3)]}
    blocks = CLAUDE.parse(body, model("claude-sonnet-4-5", provider))
    assert len(flagged(blocks, Flag.STEP)) == steps


def test_the_top_level_mark_takes_the_last_block_that_can_carry_it():
    body = {"cache_control": HOUR, "messages": [user(text("hi")), assistant(THOUGHT)]}
    blocks = CLAUDE.parse(body, None)
    assert blocks["mark"].tolist() == [3600, 0]
    assert flagged(blocks, Flag.LOOKS_BACK) == flagged(blocks, Flag.MARKABLE) == [0]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (claude(user(*[text("a", MARK)] * 5)), "5 cache marks"),
        (claude(user(*[text("a", MARK)] * 4, text("b")), cache_control=MARK), "5 cache marks"),
        (claude(user(text("a", MARK), text("b", HOUR))), "long TTL"),
        (claude(user(text("a", HOUR)), cache_control=MARK), "top-level TTL"),
        (claude(user(text("a", {"type": "ephemeral", "ttl": "10m"}))), "5m or 1h"),
        (claude(user(text("", MARK))), "empty text"),
        (claude(cache_control=MARK, anthropic_version="bedrock-2023-05-31"), "Bedrock"),
        (claude(thinking={"type": "adaptive"}), "type adaptive"),
        (claude(thinking={"type": "enabled", "budget_tokens": 5}), "1024"),
        (claude(output_config={"effort": "low"}), "effort"),
        (claude(max_tokens=0, stream=True), "max_tokens 0"),
    ],
)
def test_what_anthropic_refuses_is_still_read_from_a_recording(body, cause, model):
    sonnet = model("claude-sonnet-4-5")
    with pytest.raises(RefusedError, match=cause):
        CLAUDE.parse(body, sonnet)
    assert parse_requests([json.dumps(body).encode()], CLAUDE, sonnet).lengths[0] > 0


def test_a_cache_point_marks_the_block_before_it():
    point = {"cachePoint": {"type": "default"}}
    body = {
        "system": [{"text": "rules"}, {"cachePoint": {"type": "default", "ttl": "1h"}}],
        "messages": [user({"text": "a"}), user(point, {"text": "b"}, {"text": "c", **point})],
    }
    assert CONVERSE.parse(body, None)["mark"].tolist() == [3600, 300, 0, 300]


def test_only_eligible_message_ends_are_steps_from_gpt_5_6(model):
    call = {"type": "function_call", "call_id": "a", "name": "look", "arguments": "{}"}
    output = {"type": "function_call_output", "call_id": "a", "output": "seen"}
    said = [
        {"role": role, "content": "a"} for role in ("developer", "developer", "user", "assistant")
    ]
    items = [*said, call, output, output, said[0], said[-1]]
    blocks = RESPONSES.parse({"input": items}, model("gpt-5.6-sol"))
    assert flagged(blocks, Flag.STEP) == [1, 2, 6]
    assert flagged(blocks, Flag.LOOKS_BACK) == [6]
    assert blocks["mark"].tolist() == [0, LOOKUP_ONLY, 0, 0, 0, 0, 1800, 0, 0]
    assert blocks["level"].tolist() == [SYSTEM] * 2 + [CONVERSATION] * 7


@pytest.mark.parametrize(
    ("mode", "last"), [("implicit", [LOOKUP_ONLY, *[43200] * 4]), ("explicit", [*[43200] * 4, 0])]
)
def test_only_the_latest_breakpoints_write(mode, last, model):
    marked = {"type": "input_text", "text": "a", "prompt_cache_breakpoint": {"mode": "explicit"}}
    body = {
        "prompt_cache_options": {"mode": mode, "ttl": "12h"},
        "input": [user(*[marked] * 55, {"type": "input_text", "text": "b"})],
    }
    marks = RESPONSES.parse(body, model("gpt-5.6-sol"))["mark"].tolist()
    assert marks == [LOOKUP_ONLY] * 2 + [0] * 3 + [LOOKUP_ONLY] * 46 + last


def test_chat_has_no_long_breakpoint(model):
    body = {"prompt_cache_options": {"ttl": "12h"}, "messages": [user(text("a"))]}
    with pytest.raises(RefusedError, match="must be 30m"):
        CHAT.parse(body, model("gpt-5.6-sol"))


def test_a_long_text_shares_its_beginning_on_an_interval_cache(model):
    one, other = (
        CHAT.parse({"messages": [user(text("word " * 400 + end))]}, model("gpt-4o")) for end in "ab"
    )
    assert (one["digest"] == other["digest"]).tolist() == [True, True, True, False]
    assert flagged(one, Flag.STEP) == flagged(one, Flag.MARKABLE) == [3]


def test_a_prompt_held_by_the_server_has_no_blocks():
    assert len(RESPONSES.parse({"previous_response_id": "r", "input": "hi"}, None)) == 0
    cached = {"cached_content": "cachedContents/a", "contents": [{"parts": [{"text": "hi"}]}]}
    assert len(GEMINI.parse(cached, None)) == 0
    with pytest.raises(RefusedError, match="cannot set"):
        GEMINI.parse({**cached, "systemInstruction": {"parts": [{"text": "a"}]}}, None)


def test_parts_locate_the_blocks():
    body = claude(user(text("a"), text("b")), {"role": "assistant", "content": "c"})
    parts = CLAUDE.parts(body, None)
    assert len(parts) == len(CLAUDE.parse(body, None))
    assert [(part.path, part.content) for part in parts if part.kind == "text"] == [
        ("system", "rules"),
        ("messages[0].content[0]", "a"),
        ("messages[0].content[1]", "b"),
        ("messages[1].content", "c"),
    ]


def test_encoded_bytes_are_not_counted_as_text():
    tokens = CLAUDE.parse({"messages": [user(text("a"), IMAGE, THOUGHT)]}, None)["tokens"]
    assert tokens[-2] == 1000 * 750 / 750
    assert tokens[-1] < 5


def test_a_users_counter_replaces_the_estimate():
    body = json.dumps({"messages": [user(text("a"), text("one two three"))]}).encode()
    prompts = parse_requests(
        [body], CLAUDE, None, count_tokens=lambda words: 100 * len(words.split())
    )
    assert prompts.blocks["tokens"][-1] == 300


def test_sizes_of_files():
    jpeg = b"\xff\xd8\xff\xe0\0\4ab\xff\xc0\0\x11\x08" + struct.pack(">HH", 20, 30)
    webp = b"RIFF....WEBPVP8X" + bytes(8) + b"\x1d\0\0\x13\0\0"
    assert pixel_size(jpeg) == pixel_size(webp) == pixel_size(b"GIF89a\x1e\0\x14\0") == (30, 20)
    assert pixel_size(jpeg[:10]) is None
    packed = b"<</Type/ObjStm>>stream\n" + zlib.compress(b"<</Type /Page>>" * 3)
    assert page_count(b"<</Type /Pages>> <</Type/Page>>" + packed) == 4


@pytest.mark.parametrize("memory", [0, reading.MAX_REMEMBERED_BYTES])
def test_bulk_parsing_equals_one_at_a_time(memory, monkeypatch, model):
    monkeypatch.setattr(reading, "MAX_REMEMBERED_BYTES", memory)
    sonnet = model("claude-sonnet-4-5")
    history = [user(text("go")), assistant(THOUGHT, CALL, CALL), user(RESULT, RESULT)] * 3
    bodies = [json.dumps(claude(*history[:n], cache_control=MARK)).encode() for n in range(1, 10)]
    unusable = [
        None,
        b"{",
        b"[]",
        b'{"messages": [3]}',
        b"[" * 10**5,
        b'{"messages": [{"content": "\xff"}]}',
    ]
    prompts = parse_requests([*bodies, *unusable], CLAUDE, sonnet)
    for row, body in enumerate(bodies):
        assert prompts.of(row).tolist() == CLAUDE.parse(body, sonnet).tolist()
    assert not prompts.lengths[len(bodies) :].any()
