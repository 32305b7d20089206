import json
import subprocess
import sys
from decimal import Decimal

import pytest

import cacheworth as cw
from cacheworth.cli import main
from cacheworth.cli.app import COMMANDS
from tests.builders import counts, written


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return stop.value.code, *capsys.readouterr()

    return run


def test_ledger_json_and_file(run, tmp_path):
    written(tmp_path, [counts(0, 1000, 0, 2000), counts(9, 0, 2000, conversation="d")])
    code, out, _ = run("ledger trace.jsonl --json --by conversation -o bill.csv --metrics m.prom")
    summary = json.loads(out)
    assert (code, summary["rounds"], len(summary["groups"])) == (0, 2, 2)
    assert summary["totals"]["total_cost"] == "0.0111"
    assert cw.Ledger.load(tmp_path / "bill.csv").totals()["total_cost"] == Decimal("0.0111")
    assert "direction=" in (tmp_path / "m.prom").read_text()


def test_compare_opens_with_its_verdict(run):
    code, out, err = run("compare sample:support-chat")
    assert (code, err) == (0, "")
    assert out.startswith("Turn on caching")


def test_fanout_json(run):
    out = run("fanout --model claude-sonnet-4-5 --prefix-tokens 10000 --width 16 --json")[1]
    multiples = {way["name"]: way["prefix_multiple"] for way in json.loads(out)["scenarios"]}
    assert multiples == {"none": "16", "cold": "20", "warmed": "2.75", "prewarmed": "2.85"}


def test_strict_mode_exits_1(run, tmp_path):
    (tmp_path / "strict.toml").write_text(
        'model = "gemini-2.5-flash"\n[context_cache]\nenabled = true\ncache_required = true\n'
        '[[workloads]]\nkind = "steady"\ncount = 3\nprefix_tokens = 500\n'
    )
    code, _, err = run("simulate --scenario strict.toml")
    assert (code, "LLM_CACHE_REQUIRED: 3 of 3" in err) == (1, True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("compare missing.jsonl", "missing.jsonl"),
        ("compare notes.txt", "notes.txt"),
        ("compare sample:rag --format xml", "xml"),
        ("compare sample:rag --policy sometimes", "sometimes"),
        ("compare sample:rag --policy nobody=5m", "nobody"),
        ("compare sample:rag --prices notes.txt", "not valid TOML"),
        ("compare sample:rag --model acme-1", "acme-1"),
        ("compare sample:rag --prices-at tomorrow", "prices_at"),
        ("compare", "give a trace"),
        ("simulate sample:rag", "--policy"),
        ("ledger sample:rag --by colour -o bill.csv", "colour"),
        ("ledger sample:rag -o bill.xls", "bill.xls"),
        ("ledger notes.txt -o notes.txt", "is an input"),
        ("prices claude-sonet-4-5", "claude-sonnet-4-5"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(run, tmp_path, line, cause):
    (tmp_path / "notes.txt").write_text("remember the milk\n")
    code, out, err = run(line)
    assert (code, out, cause in err) == (2, "", True)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "cacheworth", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_lists_every_command_and_imports_nothing_heavy():
    out, modules = imported_by("--help")
    assert all(f"  {name} " in out for name in COMMANDS)
    assert not modules & {"pandas", "numpy", "pydantic"}


def test_a_sample_needs_neither_numba_nor_matplotlib():
    modules = imported_by("compare", "sample:claude-code")[1]
    assert "pandas" in modules
    assert not modules & {"numba", "matplotlib"}
