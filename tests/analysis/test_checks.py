import json

import pytest

import cacheworth
from cacheworth.analysis.checks import check
from cacheworth.cli import main
from cacheworth.model.errors import InputError


def line(second, read, written, system="a", *, model="claude-sonnet-4-6", mark="5m", **more):
    """A 9,000-token prefix, whose first block is `system`, and 1,000 tokens after it."""
    usage = {
        "input_tokens": 10_000 - (read or 0) - written,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "output_tokens": 0,
    }
    segments = [
        {"id": system, "tokens": 20, "level": "system"},
        {"id": "rules", "tokens": 8980, "level": "system", "mark": mark},
        {"id": f"question {second}", "tokens": 1000},
    ]
    call = {"api": "anthropic", "model": model, "timestamp": f"2027-01-02T10:00:{second:02}Z"}
    return json.dumps(call | {"usage": usage, "segments": segments} | more)


HEALTHY = [line(0, 0, 9000), line(10, 9000, 0)]
"""Costs 9,000 x (3.75 + 0.30) + 2,000 x 3 millionths, or 0.04245, and reads 45%."""
UNSTABLE = [line(0, 0, 9000), line(10, 0, 9000, system="b")]
EVERY_CHECK = {
    "max_cost": 100,
    "min_hit_rate": 0,
    "stable_prefix": True,
    "no_unknowns": True,
}


@pytest.fixture
def log(tmp_path):
    def write(lines, name="log.jsonl"):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return str(tmp_path / name)

    return write


@pytest.mark.parametrize(
    ("asked", "passes"),
    [
        ({"max_cost": 0.04245}, True),
        ({"max_cost": "$0.042449999999"}, False),
        ({"min_hit_rate": 0.45}, True),
        ({"min_hit_rate": "45%"}, True),
        ({"min_hit_rate": "45.001%"}, False),
        ({"stable_prefix": True, "no_dropped": True, "no_unknowns": True}, True),
    ],
)
def test_limits_are_exact(log, asked, passes):
    assert check(log(HEALTHY), **asked).passed is passes


def test_a_changed_prefix_is_located_and_priced(log):
    (failed,) = check(log(UNSTABLE), stable_prefix=True).checks
    # 9,000 tokens written at 3.75 that would have been read at 0.30
    assert failed.found == "a change on 1 round, costing $0.031"
    assert "log.jsonl:2): system changed" in failed.details[0]
    assert "block 1 (system)" in failed.details[0]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (line(20, None, 0), "round 3 "),
        (line(20, 9000, 0)[:-40], "log.jsonl:3"),
    ],
)
@pytest.mark.parametrize("name", EVERY_CHECK)
def test_an_unknown_count_or_a_damaged_line_fails(log, name, fault, cause):
    (failed,) = check(log([*HEALTHY, fault, line(30, 9000, 0)]), **{name: EVERY_CHECK[name]}).checks
    assert not failed.passed and failed.found.startswith("unknown")
    assert cause in failed.details[0]


def test_an_unknown_price_does_not_hide_the_hit_rate(log):
    result = check(log([*HEALTHY, line(20, 9000, 0, model="acme")]), max_cost=1, min_hit_rate=0.6)
    assert result.frame["passed"].tolist() == [False, True]


def test_counts_with_caching_off_show_neither_a_prefix_nor_its_marks(log):
    path = log([line(second, 0, 0, segments=None) for second in (0, 10)])
    result = check(path, stable_prefix=True, no_dropped=True)
    assert [each.found for each in result.checks] == ["unknown on 2 rounds"] * 2


def test_a_recorded_mark_that_cached_nothing_was_dropped(log):
    assert check(log([line(0, 0, 0, mark=None)]), no_dropped=True).passed
    (failed,) = check(log([line(0, 0, 0)]), no_dropped=True).checks
    assert "nothing was cached" in failed.details[0]


def test_a_rejected_call_changes_no_check(log):
    rejected = line(20, 0, 0, usage={}, status=429)
    assert check(log([*HEALTHY, rejected]), **EVERY_CHECK | {"min_hit_rate": 0.45}).passed


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({}, "no check is asked for"),
        ({"max_cost": "a lot"}, "a cost limit is a number"),
        ({"max_cost": "nan"}, "a cost limit is a number"),
        ({"min_hit_rate": 80}, "such as 80%"),
    ],
)
def test_mistakes_are_named(log, asked, cause):
    with pytest.raises(InputError, match=cause):
        check(log(HEALTHY), **asked)


def status_of(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(["check", *arguments])
    return ended.value.code


def test_the_command_exits_by_the_result(log, tmp_path, capsys):
    stored = str(tmp_path / "stored.csv")
    cacheworth.ledger(log(HEALTHY)).write(stored)
    assert status_of(log(HEALTHY), "--stable-prefix", "--equals", stored) == 0
    assert "2 checks passed" in capsys.readouterr().out
    assert status_of(log(UNSTABLE), "--no-unknowns", "--equals", stored, "--json") == 1
    checks = json.loads(capsys.readouterr().out)["checks"]
    assert [each["passed"] for each in checks] == [True, False]
    assert status_of(log(HEALTHY)) == status_of("--no-unknowns") == 2
