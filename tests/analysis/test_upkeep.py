from decimal import Decimal

import pytest

import cacheworth as cw
from tests.builders import START, cache_counts, counts, prompt, segment, trace

SYSTEM = segment("s", 10_000, "system")


def calls(ledger):
    frame = ledger.frame.sort_values("timestamp", kind="stable")
    seconds = (frame["timestamp"] - START).dt.total_seconds()
    return list(zip(frame["kind"], seconds, strict=True))


def pings(ledger):
    return [second for kind, second in calls(ledger) if kind == "ping"]


def total(ledger):
    return Decimal(ledger.summary()["totals"]["total_cost"])


def turns(*seconds, conversation="c"):
    history = [segment(f"{conversation}{n}", 1000) for n in range(len(seconds))]
    return [
        prompt(second, SYSTEM, *history[: n + 1], conversation=conversation)
        for n, second in enumerate(seconds)
    ]


@pytest.mark.parametrize(
    "lines", [turns(0, 600), [counts(0, 11_000), counts(600, 12_000)]], ids=["segments", "counts"]
)
def test_pings_bridge_a_pause_and_go_on_after_the_last_turn(tmp_path, lines):
    ledger = cw.simulate(trace(tmp_path, lines), "5m,ping:4m:12m")
    assert pings(ledger) == [240, 480, 840, 1080, 1320]
    written, read = 12_000, 3 * 11_000 + 3 * 12_000
    assert total(ledger) == (written * Decimal("3.75") + read * Decimal("0.3")) / 10**6


def test_pings_that_stop_too_early_are_paid_for_in_vain(tmp_path):
    ledger = cw.simulate(trace(tmp_path, turns(0, 800)), "5m,ping:4m:8m")
    assert pings(ledger) == [240, 480, 1040, 1280]
    written, read = 11_000 + 12_000, 2 * 11_000 + 2 * 12_000
    assert total(ledger) == (written * Decimal("3.75") + read * Decimal("0.3")) / 10**6


def test_a_ping_later_than_the_ttl_pays_to_write(tmp_path):
    ledger = cw.simulate(trace(tmp_path, turns(0)), "5m,ping:6m:6m")
    assert cache_counts(ledger) == [(0, 11_000, 0)] * 2


def test_no_ping_falls_on_the_request_that_ends_the_pause(tmp_path):
    ledger = cw.simulate(trace(tmp_path, turns(0.1, 480.1)), "5m,ping:4m:8m")
    assert pings(ledger) == pytest.approx([240.1, 720.1, 960.1])


def test_a_shared_prefix_is_pinged_once_for_all_its_conversations(tmp_path):
    lines = turns(0, conversation="a") + turns(100, conversation="b")
    assert pings(cw.simulate(trace(tmp_path, lines), "system:5m,ping:4m:4m")) == [340]
    assert pings(cw.simulate(trace(tmp_path, lines), "5m,ping:4m:4m")) == [240, 340]


def test_unnamed_conversations_are_told_apart_by_their_prefixes(tmp_path):
    lines = turns(0, 500, conversation="a") + turns(100, conversation="b")
    unnamed = [{key: v for key, v in line.items() if key != "conversation"} for line in lines]
    assert pings(cw.simulate(trace(tmp_path, unnamed), "5m,ping:4m:4m")) == [240, 340, 740]


def test_a_replaced_history_is_no_longer_pinged(tmp_path):
    lines = [*turns(0), prompt(60, SYSTEM, segment("summary", 500), conversation="c")]
    assert pings(cw.simulate(trace(tmp_path, lines), "5m,ping:4m:4m")) == [300]


def test_a_prefix_below_the_minimum_is_not_pinged(tmp_path):
    assert pings(cw.simulate(trace(tmp_path, [counts(0, 500)]), "5m,ping:4m:8m")) == []


def test_only_the_group_that_asks_is_pinged(tmp_path):
    lines = [counts(0, 5000, agent="main"), counts(9, 5000, conversation="d", agent="subagent")]
    assert pings(cw.simulate(trace(tmp_path, lines), "main=5m,ping:4m:4m;subagent=5m")) == [240]


def test_pings_need_timestamps(tmp_path):
    lines = [counts(0, 5000), counts(0, 5000, conversation="d", timestamp=None)]
    assert pings(cw.simulate(trace(tmp_path, lines), "5m,ping:4m:4m")) == [240]
    with pytest.raises(cw.InputError, match="timestamps"):
        cw.simulate(trace(tmp_path, [counts(0, 5000, timestamp=None)]), "5m,ping:4m:4m")


@pytest.mark.parametrize(
    ("policy", "writes", "reads", "warm_ups"),
    [("system:5m", 8, 0, 0), ("system:5m,warm", 2, 6, 0), ("system:5m,prewarm", 2, 8, 2)],
)
def test_two_bursts_an_hour_apart(tmp_path, policy, writes, reads, warm_ups):
    lines = [prompt(3600 * (n // 4), SYSTEM, segment(n, 100)) for n in range(8)]
    ledger = cw.simulate(trace(tmp_path, lines), policy)
    assert [kind for kind, _ in calls(ledger)].count("warm-up") == warm_ups
    prefix = 10_000 * (writes * Decimal("3.75") + reads * Decimal("0.3"))
    assert total(ledger) == (prefix + 800 * 3) / 10**6


def test_calls_that_do_not_overlap_need_no_warm_up(tmp_path):
    ledger = cw.simulate(trace(tmp_path, turns(0, 60)), "5m,prewarm")
    assert [kind for kind, _ in calls(ledger)] == ["call", "call"]
