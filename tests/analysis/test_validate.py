from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import cacheworth as cw
from cacheworth.model.trace import nullable
from tests.builders import chat_counts, counts, prompt, segment, trace, written

PREDICTIONS = ["predicted_read", "predicted_write", "predicted_cost"]


def test_a_break_that_counts_hide_is_the_worst_round(tmp_path):
    lines = [counts(0, 0, 0, 10_000), counts(60, 0, 10_000, 1000), counts(120, 0, 0, 12_000)]
    result = cw.validate(trace(tmp_path, lines))
    assert result.frame["predicted_read"].tolist() == [0, 10_000, 11_000]
    summary = result.summary()
    assert Decimal(summary["reported_cost"]) == (23_000 * Decimal("3.75") + 3000) / 10**6
    assert Decimal(summary["predicted_cost"]) == (12_000 * Decimal("3.75") + 6300) / 10**6
    assert summary["reads_within_2_percent"] == pytest.approx(2 / 3)
    assert [row["source"][-2:] for row in summary["worst"]] == [":3"]


def test_each_conversation_keeps_the_ttl_that_was_in_force(tmp_path):
    lines = [counts(0, 0, 0, 5000, long=True), counts(900, 0, 5000, 100, long=True)]
    lines += [counts(s, 0, 0, 5000, conversation="short") for s in (0, 900)]
    lines += [counts(s, 5000, conversation="off") for s in (0, 60)]
    assert cw.validate(trace(tmp_path, lines)).summary()["error"] == 0


def scrambled(given):
    """Another split of each prompt into plain, read and written, at the same TTL."""
    random, usage = np.random.default_rng(0), given.usage
    read = random.integers(0, usage.input_tokens - 1)
    created = random.integers(1, usage.input_tokens - read)
    reported = usage.cache_created_tokens >= 0
    return given.assign(
        cached_input_tokens=nullable(read),
        cache_created_tokens=nullable(np.where(reported, created, -1)),
        cache_created_long_tokens=nullable(
            np.where(reported, created * (usage.cache_created_long_tokens > 0), -1)
        ),
        miss_reason=random.choice(["tools_changed", "unavailable"], len(given)),
    )


@pytest.mark.parametrize("sample", ["claude-code", "timestamp-bug", "best-effort"])
def test_scrambling_the_hidden_split_changes_no_prediction(tmp_path, sample):
    lines = [chat_counts(40 * n, 5000 + 300 * n, 4096, conversation=f"c{n % 3}") for n in range(60)]
    given = trace(tmp_path, lines) if sample == "best-effort" else cw.read(f"sample:{sample}")
    before, after = cw.validate(given), cw.validate(scrambled(given))
    assert before.frame[PREDICTIONS].equals(after.frame[PREDICTIONS])
    assert before.files[["low", "high"]].equals(after.files[["low", "high"]])
    assert before.overall["reported_cost"] != after.overall["reported_cost"]


def test_hit_rates_are_fitted_only_on_other_conversations(tmp_path):
    def log(name, hits):
        lines = [
            chat_counts(10 * n, 12_800, 12_800 * hits(n), conversation=name) for n in range(41)
        ]
        return written(tmp_path, lines, f"{name}.jsonl")

    scored, other = log("scored", lambda n: n > 0), log("other", lambda n: n % 4 == 1)
    result = cw.validate(scored, fit_on=[scored, other])
    assert result.frame["predicted_read"].tolist() == [0] + [3200] * 40
    with pytest.raises(cw.InputError, match="nothing to fit on"):
        cw.validate(scored, fit_on=scored)


def test_a_trace_without_counters_cannot_be_validated(tmp_path):
    with pytest.raises(cw.InputError, match="cache counters"):
        cw.validate(trace(tmp_path, [prompt(0, segment("s", 2000))]))


def test_writes_that_the_log_omits_are_not_scored_as_free():
    # 21,000 tokens were read, so at least 11,000 were written at a premium that the log lacks.
    frame = pd.DataFrame({"model": "claude-sonnet-4-5", "input_tokens": [10_000, 11_000, 12_000]})
    frame = frame.assign(cached_input_tokens=[0, 10_000, 11_000], output_tokens=0, conversation="c")
    with pytest.raises(cw.InputError, match="cache_created_tokens is not reported"):
        cw.validate(frame)
