from decimal import Decimal

import pytest

import cacheworth as cw


def multiples(*args, **options):
    scenarios = cw.fanout(*args, **options).summary()["scenarios"]
    return {way["name"]: way["prefix_multiple"] for way in scenarios}


def test_sixteen_ways():
    result = cw.fanout("claude-sonnet-4-5", 10_000, 16)
    assert [str(way.prefix_multiple) for way in result.scenarios] == ["16", "20", "2.75", "2.85"]
    assert [way.total_cost / Decimal("0.03") for way in result.scenarios[:3]] == [16, 20, 2.75]
    assert result.ledger("warmed").frame["cache_status"].tolist() == ["created"] + ["reused"] * 15
    assert result.ledger("prewarmed").frame["kind"].tolist().count("warm-up") == 1
    assert [way.break_even_width for way in result.scenarios] == [None, None, 2, 2]


def test_below_the_minimum_nothing_is_cached():
    result = cw.fanout("claude-sonnet-4-5", 500, 16)
    assert {way.prefix_multiple for way in result.scenarios} == {16}
    for name in ("cold", "warmed", "prewarmed"):
        frame = result.ledger(name).frame
        assert (frame["cache_status"] == "below_minimum").all()
        assert frame["adjustments"].str.contains("nothing was cached").all()
    assert "1,024" in result.verdict


def test_the_read_rate_is_the_models_own():
    assert multiples("claude-opus-5-5", 10_000, 16)["warmed"] == "2"  # 1.25 + 15 * 0.05


def test_a_long_ttl_needs_a_wider_fan_out():
    warmed = cw.fanout("claude-sonnet-4-5", 10_000, 16, ttl="1h").scenarios[2]
    assert (warmed.prefix_multiple, warmed.break_even_width) == (Decimal("3.5"), 3)


def test_waiting_for_completion_can_outlast_the_ttl():
    long_answer = {"output_tokens": 20_000}  # 400 s at 50 tokens a second.
    assert multiples("claude-sonnet-4-5", 10_000, 16, **long_answer)["warmed"] == "2.75"
    late = cw.fanout("claude-sonnet-4-5", 10_000, 16, release="completion", **long_answer)
    assert (late.scenarios[2].prefix_multiple, late.scenarios[2].added_latency_seconds) == (20, 402)


def test_the_whole_bill_saves_less_than_the_prefix():
    warmed = cw.fanout(
        "claude-sonnet-4-5", 10_000, 16, suffix_tokens=1000, output_tokens=500
    ).scenarios[2]
    assert warmed.prefix_saving_share == pytest.approx(1 - 2.75 / 16)
    assert warmed.saving_share == pytest.approx(13.25 * 0.03 / (16 * (0.03 + 0.003 + 0.0075)))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(("no-such-model", 10_000, 16), "no-such-model"), (("gpt-4o", 10_000, 0), "width")],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(cw.InputError, match=cause):
        cw.fanout(*arguments)


def test_a_model_without_a_cache_is_named_as_the_cause():
    result = cw.fanout("gpt-3.5-turbo", 10_000, 16)
    assert {way.total_cost for way in result.scenarios} == {Decimal("0.08")}  # 160,000 at 0.50.
    assert result.verdict.startswith("Nothing is cached: the price table has no cache")


def test_a_warm_up_has_no_output_to_wait_for():
    """This model's entries are readable only once the response is complete."""
    prewarmed = cw.fanout("qwen4-max", 10_000, 16, output_tokens=1000).scenarios[3]
    assert prewarmed.added_latency_seconds == 2
    assert float(prewarmed.prefix_multiple) == 1.25 + 16 * 0.05
