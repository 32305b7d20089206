"""The columns that a replay rests on, in the logs of Claude Code and Codex."""

from cacheworth.readers import read
from tests.benchmarks.inputs import claude_code_logs
from tests.readers.logs import (
    CALLS,
    COUNTS,
    claude_line,
    codex_count,
    codex_line,
    offsets,
    rows,
    values,
    write,
)

FIRST, SECOND, THIRD = CALLS
TYPED = {"role": "user", "content": "hello"}
RESULT = {"role": "user", "content": [{"type": "tool_result"}]}


def prompt(uuid, parent, second, message=TYPED, **more):
    return claude_line("user", uuid, parent, second, message, **more)


def reply(uuid, parent, second, call, **more):
    return claude_line("assistant", uuid, parent, second, call.response, **more)


def test_claude_code_parallel_tools_make_one_call_and_the_last_result_starts_the_next(tmp_path):
    lines = [
        prompt("u1", None, 0),
        reply("a1", "u1", 3, FIRST._replace(output=1)),
        prompt("r1", "a1", 4, RESULT),
        reply("a2", "r1", 5, FIRST),
        prompt("r2", "a2", 20, RESULT),
        reply("b1", "r2", 26, SECOND),
    ]
    trace = read(write(tmp_path / "log", *lines))
    assert rows(trace) == [FIRST.counts, SECOND.counts]
    assert (offsets(trace), offsets(trace, "finished_at")) == ([0, 20], [5, 26])
    assert rows(trace, "previous_id", "turn_start", "new_blocks", "source_line") == [
        (None, True, 1, 2),
        (FIRST.id, False, 4, 6),
    ]


def test_claude_code_rewinds_continue_the_call_they_went_back_to(tmp_path):
    lines = [
        *(prompt("u1", None, 0), reply("a", "u1", 1, FIRST)),
        *(prompt("u2", "a", 10), reply("b", "u2", 11, SECOND)),
        *(prompt("u3", "a", 50), reply("c", "u3", 51, THIRD)),
    ]
    trace = read(write(tmp_path / "log", *lines))
    assert rows(trace, "previous_id", "new_blocks")[1:] == [(FIRST.id, 2), (FIRST.id, 2)]
    assert offsets(trace) == [0, 10, 50]


def test_claude_code_compaction_retries_and_synthetic_replies(tmp_path):
    synthetic = FIRST.response | {"id": "local", "model": "<synthetic>"}
    lines = [
        reply("a", None, 1, FIRST),
        claude_line("system", "c", None, 9, subtype="compact_boundary", logicalParentUuid="a"),
        prompt("summary", "c", 9, isCompactSummary=True),
        claude_line("assistant", "x", "summary", 9, synthetic),
        claude_line("system", "e", "x", 10, subtype="api_error", retryInMs=2000),
        reply("b", "e", 15, SECOND),
    ]
    trace = read(write(tmp_path / "log", *lines))
    assert rows(trace, "compacted", "turn_start", "previous_id")[1:] == [(True, False, FIRST.id)]
    assert offsets(trace) == [1, 12]


def test_claude_code_old_sidechains_are_each_a_conversation(tmp_path):
    lines = [
        reply("a", None, 0, FIRST),
        *(prompt(name, None, 1, isSidechain=True) for name in "xy"),
        reply("b", "x", 2, SECOND, isSidechain=True),
        reply("c", "y", 2, THIRD, isSidechain=True),
    ]
    assert rows(read(write(tmp_path / "log", *lines)), "conversation", "agent", "previous_id") == [
        ("s", "main", None),
        ("s/x", "subagent", None),
        ("s/y", "subagent", None),
    ]


def test_claude_code_progress_counts_only_where_the_subagent_has_no_log(tmp_path):
    def progress(call):
        quoted = {"type": "assistant", "uuid": call.id, "message": call.response}
        return claude_line(
            "progress", f"p{call.id}", None, 5, data={"agentId": "k", "message": quoted}
        )

    write(tmp_path / "a.jsonl", progress(FIRST._replace(output=1)), progress(SECOND))
    write(tmp_path / "b.jsonl", reply("a", None, 3, FIRST, isSidechain=True, agentId="k"))
    trace = read(tmp_path)
    assert sorted(rows(trace)) == [FIRST.counts, SECOND.counts]
    assert set(rows(trace, "conversation", "agent")) == {("s/k", "subagent")}


def test_claude_code_without_cache_counters_or_with_half_a_surrogate_pair(tmp_path):
    message = FIRST.response | {"usage": {"input_tokens": 900, "output_tokens": 4}}
    lines = [
        prompt("u", None, 0, {"content": "cut \ud83d"}),
        claude_line("assistant", "a", "u", 2, message),
    ]
    trace = read(write(tmp_path / "log", *lines), strict=True)
    assert (rows(trace), offsets(trace)) == ([(900, None, None, 4)], [0])


def test_claude_code_generated_logs_add_up(tmp_path):
    totals = claude_code_logs(tmp_path, sessions=4)
    assert read(tmp_path).frame[COUNTS].sum().to_dict() == {name: totals[name] for name in COUNTS}


def test_claude_code_public_logs_count_each_call_once(shared):
    # 13,343 in assistant lines, and 942 that appear only inside progress lines.
    trace = read(shared / "traces/usage/claude-code", strict=True)
    assert len(trace) == trace.frame["request_id"].nunique() == 13_343 + 942


def session(name, **more):
    return codex_line("session_meta", 0, id=name, **more)


def item(second, kind, **more):
    return codex_line("response_item", second, type=kind, **more)


def test_codex_starts_a_call_at_its_last_input_even_if_usage_comes_late(tmp_path):
    lines = [
        session("a"),
        codex_line("turn_context", 1, model="gpt-5"),
        codex_line("event_msg", 2, type="user_message"),
        item(6, "function_call"),
        item(7, "function_call_output"),
        codex_count(8, (100, 0, 10), (100, 0, 10)),
        codex_count(9, (100, 0, 10), (100, 0, 10)),
        codex_line("turn_context", 9, model="gpt-5-mini"),
        item(12, "message", role="assistant"),
        codex_count(13, (250, 90, 15), (150, 90, 5)),
    ]
    trace = read(write(tmp_path / "log", *lines))
    assert rows(trace, "model", "input_tokens", "turn_start") == [
        ("gpt-5", 100, True),
        ("gpt-5-mini", 150, False),
    ]
    assert (offsets(trace), offsets(trace, "finished_at")) == ([2, 7], [6, 12])


def test_codex_running_totals_alone_give_their_differences(tmp_path):
    totals = [(100, 0, 10), (250, 90, 15), (40, 0, 2)]
    trace = read(write(tmp_path / "log", *(codex_count(n, t, None) for n, t in enumerate(totals))))
    assert rows(trace) == [(100, 0, None, 10), (150, 90, None, 5), (40, 0, None, 2)]


def test_codex_forks_count_their_own_calls_and_equal_sessions_count_twice(tmp_path):
    def opening(second):
        return codex_count(second, (100, 0, 10), (100, 0, 10))

    fork = session("child", forked_from_id="parent", source={"subagent": {}})
    own = codex_count(70, (250, 90, 15), (150, 90, 5))
    write(tmp_path / "1.jsonl", fork, session("parent"), opening(60), own)
    write(tmp_path / "2.jsonl", session("parent"), opening(5))
    write(tmp_path / "3.jsonl", session("stranger"), opening(5))
    trace = read(tmp_path)
    assert rows(trace, "conversation", "agent", "input_tokens") == [
        ("child", "subagent", 150),
        ("parent", "main", 100),
        ("stranger", "main", 100),
    ]
    assert values(trace, "previous_id")[0] == values(trace, "request_id")[1]
