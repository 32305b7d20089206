"""A replay in parts gives the rows of a replay of the whole."""

import pandas as pd
import pytest

import cacheworth as cw
from cacheworth.analysis.replay import parts
from tests.gateway import gateway_log

POLICIES = [
    "as-recorded",
    "none",
    "1h",
    "ideal",
    "5m,ping:4m:30m",
    "claude-haiku-4-5=1h;gpt-5=none",
]


@pytest.fixture(scope="module")
def trace():
    return cw.read(gateway_log(3000))


@pytest.fixture
def in_parts(monkeypatch):
    def simulate(*arguments, **settings):
        with monkeypatch.context() as patch:
            patch.setattr(parts, "PART_ROUNDS", 200)
            return cw.simulate(*arguments, **settings)

    return simulate


@pytest.mark.parametrize(
    ("policy", "settings"),
    [(policy, {}) for policy in POLICIES]
    + [
        ("system:1h,conversation:5m", {"shared_prefix_tokens": 3000}),
        ("5m,prewarm", {"first_token_seconds": 600}),
        ("5m", {"model": "claude-sonnet-4-5"}),
        ("default", {"model": "gpt-5"}),
        ("5m", {"draw": True}),
    ],
)
def test_the_rows_are_those_of_the_whole(trace, in_parts, policy, settings):
    whole, divided = cw.simulate(trace, policy, **settings), in_parts(trace, policy, **settings)
    pd.testing.assert_frame_equal(divided.frame, whole.frame)
    assert divided.config_hash == whole.config_hash
    assert {note.name for note in divided.assumptions} == {note.name for note in whole.assumptions}


def test_scopes_of_a_cache_with_marks_are_spread_and_a_best_effort_cache_is_not(trace):
    numbers = pd.Series(parts.part_numbers(trace, cw.Scenario(), 15))
    spread = numbers.groupby(trace.frame["model"], observed=True).nunique()
    assert spread["claude-sonnet-4-5"] > 1
    assert spread["gpt-5"] == 1


def test_a_group_that_no_part_has_is_refused(trace, in_parts):
    with pytest.raises(cw.InputError, match="no agent or model is called 'nobody'"):
        in_parts(trace, "nobody=1h")
