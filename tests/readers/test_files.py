"""Finding files, damage, limits and big inputs."""

import copy
import gzip
import json
import subprocess
import sys
import threading

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cacheworth.adapters import adapter_for
from cacheworth.model.errors import InputError
from cacheworth.model.usage import Usage
from cacheworth.readers import parallel, read, scan, tasks, text, workers
from tests.benchmarks.inputs import claude_code_logs, mooncake_trace, native_usage
from tests.readers import logs
from tests.readers.logs import CALLS, native, rows, values, write

FIRST, SECOND, THIRD = CALLS
LINES = "".join(f"{json.dumps(native(call))}\n" for call in CALLS)
ALL_COUNTS = [call.counts for call in CALLS]


@pytest.mark.parametrize(
    "data",
    [
        gzip.compress(LINES.encode()),
        LINES.encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.replace("\n", "\r\n\r\n").encode(),
        LINES.rstrip().encode(),
        f"# Monday\n{LINES}".replace("}\n", "},\n").encode(),
        LINES.replace('"usage"', '"score": NaN, "usage"').encode(),
    ],
    ids=["gzip", "bom", "utf-16", "crlf", "unterminated", "comment and commas", "nan"],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, data):
    (tmp_path / "log").write_bytes(data)
    assert rows(read(tmp_path / "log", strict=True)) == ALL_COUNTS


def test_formats_mix_in_one_file(tmp_path):
    claude = logs.claude_line("assistant", "a", None, 0, FIRST.response)
    trace = read(write(tmp_path / "log", claude, native(SECOND), THIRD.response), strict=True)
    assert sorted(rows(trace)) == ALL_COUNTS


def test_home_globs_traces_and_defaults(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path / "a/b/log.jsonl", native(FIRST), native(SECOND, model=None))
    trace = read("~/**/*.jsonl", model="other", provider="bedrock")
    assert rows(trace, "model", "provider") == [(logs.MODEL, "bedrock"), ("other", "bedrock")]
    assert read(trace) is trace


def test_damaged_lines_are_located_and_refused_if_strict(tmp_path):
    whole = json.dumps(native(FIRST))
    negative = native(SECOND, usage={"input_tokens": -4})
    path = write(tmp_path / "log", whole[20:], whole, negative, {"other": 1}, whole[:30])
    trace = read(path)
    assert rows(trace) == [FIRST.counts]
    assert [(skip.line, skip.damaged) for skip in trace.skipped] == [
        (n, True) for n in (1, 3, 4, 5)
    ]
    with pytest.raises(InputError, match="log:3: input_tokens is -4"):
        read(path, strict=True)


@pytest.mark.parametrize("ending", ["", ', {"api": "anth'])
def test_a_cut_array_keeps_its_whole_records_and_says_it_was_cut(tmp_path, ending):
    trace = read(write(tmp_path / "log", json.dumps([native(FIRST)], indent=1)[:-1] + ending))
    assert (rows(trace), [skip.damaged for skip in trace.skipped]) == ([FIRST.counts], [True])


def test_cut_gzip_keeps_what_came_before(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(LINES.encode())[:-6])
    trace = read(tmp_path / "log.gz")
    assert rows(trace) == ALL_COUNTS
    assert "cut short" in trace.skipped[0].reason


def test_unrelated_files_are_passed_over_in_a_folder_and_refused_by_name(tmp_path):
    write(tmp_path / "log.jsonl", native(FIRST))
    others = [
        write(tmp_path / "notes.md", "# Notes"),
        write(tmp_path / "package.json", {"name": "x"}),
    ]
    trace = read(tmp_path, strict=True)
    assert [(s.file, s.damaged) for s in trace.skipped] == [(str(path), False) for path in others]
    for path in others:
        with pytest.raises(InputError, match="unknown format"):
            read([tmp_path, path])


def test_bad_requests_name_their_cause(tmp_path):
    with pytest.raises(InputError, match="no model calls"):
        read(write(tmp_path / "empty.jsonl"))
    with pytest.raises(InputError, match="no such file"):
        read(tmp_path / "missing")
    with pytest.raises(InputError, match="no sample is named 'nope'; there are"):
        read("sample:nope")
    with pytest.raises(InputError, match=r"choose from .*claude-code"):
        read(tmp_path, format="excel")
    with pytest.raises(InputError, match="not in the codex format"):
        read(write(tmp_path / "log", native(FIRST)), format="codex")


def test_limits(tmp_path, monkeypatch):
    good = native(FIRST)
    deep = json.dumps(good)[:-1] + f', "x": {"[" * 100_000}{"]" * 100_000}}}'
    assert "nested deeper" in read(write(tmp_path / "deep", good, deep)).skipped[0].reason
    with pytest.raises(InputError, match="blank lines in a row"):
        read(write(tmp_path / "blank", good, "\n" * 100_001))
    for module in (text, scan):
        monkeypatch.setattr(module, "MAX_LINE_BYTES", 2**20)
    with pytest.raises(InputError, match="line 2 is longer than the limit of 1 MiB"):
        read(write(tmp_path / "long", good, good | {"x": "y" * 2**20}))
    monkeypatch.setattr(text, "MAX_DOCUMENT_BYTES", 2**20)
    padded = json.dumps(good) + " " * 500_000 + "\n"
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(padded.encode() * 9))
    with pytest.raises(InputError, match="expands past the limit"):
        read(tmp_path / "bomb.gz")


@pytest.fixture
def small_tasks(monkeypatch):
    def shrink():
        monkeypatch.setattr(tasks, "TASK_BYTES", 20_000)
        monkeypatch.setattr(workers, "BYTES_PER_PROCESS", 20_000)
        monkeypatch.setattr(workers, "_cores", lambda: 2)

    return shrink


def test_dividing_files_between_processes_changes_nothing(tmp_path, small_tasks, monkeypatch):
    claude_code_logs(tmp_path, sessions=12, calls=10, one_file=True)
    mooncake_trace(tmp_path / "hashes.jsonl", 600)
    native_usage(tmp_path / "usage.jsonl", 600)
    with (tmp_path / "usage.jsonl").open("a") as file:
        file.write('{"api": "cut')
    whole = read(tmp_path)
    small_tasks()
    # Hold this process back until a worker has answered, so that both take part.
    answered, ask, own_scan = threading.Event(), parallel._ask, parallel.scan
    monkeypatch.setattr(parallel, "_ask", lambda *task: (ask(*task), answered.set())[0])
    monkeypatch.setattr(parallel, "scan", lambda *task: answered.wait(30) and own_scan(*task))
    divided = read(tmp_path)
    pd.testing.assert_frame_equal(divided.frame, whole.frame)
    assert divided.prompts.blocks.tolist() == whole.prompts.blocks.tolist()
    assert [skip.line for skip in divided.skipped] == [601]


def test_reading_goes_on_if_a_worker_dies(tmp_path, small_tasks, monkeypatch):
    totals = native_usage(tmp_path / "usage.jsonl", 600)
    small_tasks()
    monkeypatch.setattr(sys, "executable", "false")
    assert sum(values(read(tmp_path), "input_tokens")) == totals["input_tokens"]


def test_workers_do_not_import_pandas():
    code = "import sys, cacheworth.readers.parallel; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("logs")


SHAPES = [
    (
        "anthropic",
        '{"input_tokens":%d,"cache_read_input_tokens":%d,"output_tokens":%d,"server_tool_use":{"web_search_requests":%d}}',
    ),
    (
        "anthropic",
        '{"input_tokens":%d,"iterations":[{"input_tokens":%d},{"input_tokens":%d,"output_tokens":%d}]}',
    ),
    (
        "openai-chat",
        '{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,"cache_read_input_tokens":%d}',
    ),
    (
        "openrouter",
        '{"prompt_tokens":%d,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d},"cost":0.%d}',
    ),
    (
        "gemini",
        '{"promptTokenCount":%d,"thoughtsTokenCount":%d,"totalTokenCount":%d,"toolUsePromptTokenCount":%d}',
    ),
    (
        "bedrock-converse",
        '{"inputTokens":%d,"outputTokens":%d,"cacheWriteInputTokens":%d,"cacheDetails":[{"ttl":"1h","inputTokens":%d}]}',
    ),
]


@given(
    st.sampled_from(SHAPES),
    st.lists(st.tuples(*[st.integers(1, 4)] * 3, st.integers(0, 2)), min_size=30, max_size=40),
)
def test_usage_read_in_bulk_equals_usage_read_alone(folder, shape, numbers):
    api, template = shape
    usages = [json.loads(template % each) for each in numbers]
    trace = read(write(folder / "bulk", *({"api": api, "usage": usage} for usage in usages)))
    names = [*Usage._fields, "web_search_requests", "reported_cost", "prompt_tokens", "passes"]
    alone = map(adapter_for(api).usage_columns, usages)
    assert rows(trace, *names) == [tuple(map(columns.get, names)) for columns in alone]


SAMPLES = logs.IN_EVERY_FORMAT | {
    "gemini cli": [logs.GEMINI_CHAT],
    "kv": [logs.KV_TRACE],
    "mooncake": logs.MOONCAKE,
    "segments": [logs.SEGMENTS],
}
WRONG = [
    None,
    True,
    -1,
    1.5,
    10**30,
    1e300,
    "",
    logs.SECRET,
    "\ud83d",
    [],
    [None],
    [[1]],
    {},
    {"a": {}},
]


def places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


def read_or_refuse(path):
    try:
        trace = read(path)
    except InputError as error:
        assert "swordfish" not in str(error)
        return None
    assert "swordfish" not in str(trace.skipped)
    assert all(count is None or count >= 0 for row in rows(trace) for count in row)
    return trace


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=15)
@given(data=st.data())
def test_mistyped_fields_never_give_a_traceback_or_quote_a_prompt(folder, name, data):
    records = copy.deepcopy(SAMPLES[name])
    holder, key = data.draw(st.sampled_from(list(places(records))))
    holder[key] = data.draw(st.sampled_from(WRONG))
    read_or_refuse(write(folder / "mistyped", *map(json.dumps, records)))


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=5)
@given(data=st.data())
def test_a_cut_record_is_counted(folder, name, data):
    last = json.dumps(SAMPLES[name][-1])
    cut = last[: data.draw(st.integers(1, len(last) - 1))]
    trace = read_or_refuse(write(folder / "cut", *SAMPLES[name], cut))
    assert [(skip.line, skip.damaged) for skip in trace.skipped] == [(len(SAMPLES[name]) + 1, True)]


def test_a_head_of_blank_lines_is_passed_over_at_once(tmp_path):
    (tmp_path / "notes.txt").write_text(" \n" * 4000 + "words\n")
    with pytest.raises(InputError, match="unknown format"):
        read(tmp_path / "notes.txt")


def test_json_records_take_a_column_mapping(tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"sent": 7, "got": 2}\n{"sent": 9, "got": 1}\n')
    trace = read(tmp_path / "rows.jsonl", columns={"input_tokens": "sent", "output_tokens": "got"})
    assert values(trace, "input_tokens") == [7, 9]


def test_ids_that_only_end_alike_are_different_calls():
    ids = ["a" * 20 + "-common-end", "b" * 20 + "-common-end", None, None, "é"]
    assert len(read(pd.DataFrame({"request_id": [*ids, ids[0]], "input_tokens": 5}))) == 5
