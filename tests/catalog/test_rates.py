"""The bundled rates against figures typed from the providers' price lists."""

from decimal import Decimal

import pytest

from tests.catalog.lookups import CATALOG, decimals, entry, rates


def each(table):
    return [(name, value) for names, value in table.items() for name in names.split()]


# Input, read and output on 2027-01-02.
CLAUDE = each({
    "claude-fable-5-2 claude-mythos-5-2": "8 0.20 40",
    "claude-fable-5-1 claude-mythos-5-1": "10 0.25 50",
    "claude-fable-5 claude-mythos-5": "10 1 50",
    "claude-opus-5-5 claude-opus-5-6": "4 0.20 20",
    "claude-opus-4-5 claude-opus-4-6 claude-opus-4-7 claude-opus-4-8 claude-opus-5": "5 0.50 25",
    "claude-sonnet-5-5 claude-sonnet-5-6": "2 0.10 10",
    "claude-sonnet-5": "2 0.20 10",
    "claude-sonnet-4 claude-sonnet-4-5 claude-sonnet-4-6": "3 0.30 15",
    "claude-haiku-5-5": "0.10 0.01 0.50",
    "claude-haiku-4-5": "1 0.10 5",
})  # fmt: skip
GPT_WITH_WRITES = each({
    "gpt-6.2-astra gpt-6.3-astra": "8 0.40 40",
    "gpt-6-astra": "10 1 50",
    "gpt-6.1-sol gpt-6.2-sol": "2 0.10 10",
    "gpt-6-sol": "2 0.20 10",
    "gpt-6.1-terra": "1 0.05 5",
    "gpt-6-luna": "0.10 0.01 0.50",
    "gpt-5.6-sol": "5 0.50 30",
    "gpt-5.6-terra": "2 0.20 12",
    "gpt-5.6-luna": "0.20 0.02 1.20",
})  # fmt: skip
EARLIER_GPT = each({
    "gpt-5.5": "5 0.50 30",
    "gpt-5.4": "2.50 0.25 15",
    "gpt-5.2": "1.75 0.175 14",
    "gpt-5 gpt-5.1": "1.25 0.125 10",
    "gpt-4.1 o3": "2 0.50 8",
    "gpt-4o": "2.50 1.25 10",
})  # fmt: skip
GEMINI = each({
    "gemini-4-argon gemini-4-carbon": "4 0.20 20",
    "gemini-4-neon": "3 0.15 15",
    "gemini-4-hydrogen": "1.50 0.075 7.50",
    "gemini-3.6-flash gemini-3.7-flash gemini-3.8-flash": "1.50 0.15 7.50",
    "gemini-3.5-flash": "1.50 0.15 9",
    "gemini-3.5-flash-lite": "0.30 0.03 2.50",
})  # fmt: skip
GROK = each({"grok-4.6 grok-4.7": "2 0.50 6", "grok-4.5": "2 0.30 6", "grok-4.3": "1.25 0.20 2.50"})


@pytest.mark.parametrize(("name", "figures"), CLAUDE)
@pytest.mark.parametrize("provider", [None, "bedrock", "vertex", "azure", "openrouter"])
def test_claude_rates_on_every_platform(name, figures, provider):
    price = entry(name, provider)
    assert rates(name, provider) == decimals(figures)
    assert price.cache_write == price.input * Decimal("1.25")
    if (name, provider) != ("claude-sonnet-4", "bedrock"):
        assert price.cache_write_long == price.input * 2
    assert rates(name, provider, service_tier="batch") == decimals(figures, "0.5")


@pytest.mark.parametrize(("name", "figures"), GPT_WITH_WRITES)
def test_gpt_with_paid_writes(name, figures):
    assert rates(name, tokens=272_000) == rates(name, "azure") == decimals(figures)
    base, read, output = decimals(figures)
    for tier, times in {None: 1, "batch": Decimal("0.5"), "priority": 2, "fast": 2}.items():
        price = entry(name, tokens=272_001, service_tier=tier, region="eu")
        scale = times * Decimal("1.1")
        assert (price.input, price.cached_input) == (base * 2 * scale, read * 2 * scale)
        assert price.output == output * Decimal("1.5") * scale
        assert price.cache_write == price.input * Decimal("1.25")
        assert price.cache_write_long == price.input * Decimal("2.5")
    no_flex = name.startswith(("gpt-6.2", "gpt-6.3"))
    assert rates(name, service_tier="flex") == (None if no_flex else decimals(figures, "0.5"))


@pytest.mark.parametrize(("name", "figures"), EARLIER_GPT)
def test_earlier_gpt_has_no_write_charge(name, figures):
    assert rates(name) == decimals(figures)
    assert entry(name).cache_write is None
    assert rates(name, service_tier="batch") == decimals(figures, "0.5")


@pytest.mark.parametrize(("name", "figures"), GEMINI)
@pytest.mark.parametrize("provider", ["gemini", "vertex"])
def test_gemini(name, figures, provider):
    for tier, times in {None: "1", "batch": "0.5", "flex": "0.5", "priority": "1.8"}.items():
        assert rates(name, provider, service_tier=tier) == decimals(figures, times)
    assert rates(name, "vertex", region="europe-west1") == decimals(figures, "1.1")


@pytest.mark.parametrize(("name", "figures"), GROK)
def test_grok_doubles_at_the_threshold_itself(name, figures):
    assert rates(name, tokens=199_999) == decimals(figures)
    assert rates(name, tokens=200_000) == decimals(figures, "2")


NOVEMBER = {"at": "2026-11-30T23:59:59"}
BATCH = {"service_tier": "batch"}
ULTRAFAST = {"service_tier": "ultrafast"}


@pytest.mark.parametrize(
    ("name", "conditions", "figures"),
    [
        ("claude-haiku-5-5", {"tokens": 100_000}, "0.10 0.01 0.50"),
        ("claude-haiku-5-5", {"tokens": 100_001}, "0.50 0.05 2.50"),
        ("claude-sonnet-5-5", {"at": "2026-10-06"}, "2 0.20 10"),
        ("claude-sonnet-5-5", {"at": "2026-10-08"}, "2 0.10 10"),
        ("claude-opus-4-6", {"tokens": 200_001, "at": "2026-03-12"}, "10 1 37.50"),
        ("claude-opus-4-6", {"tokens": 200_001, "at": "2026-03-13"}, "5 0.50 25"),
        ("claude-opus-4-6", {"region": "us", **BATCH}, "2.75 0.275 13.75"),
        ("claude-opus-5-6", {"region": "US", "speed": "fast"}, "8.8 0.44 44"),
        ("claude-opus-5", {"speed": "fast"}, "10 1 50"),
        ("claude-mythos-5-2", {"speed": "fast"}, "16 0.40 80"),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", {}, "1.1 0.11 5.5"),
        ("anthropic.claude-haiku-4-5-20251001-v1:0", {"region": "eu-west-1"}, "1.1 0.11 5.5"),
        ("global.anthropic.claude-haiku-4-5-20251001-v1:0", {"region": "us-east-1"}, "1 0.1 5"),
        ("us-gov.anthropic.claude-sonnet-4-5-20250929-v1:0", {}, "3.6 0.36 18"),
        ("us.anthropic.claude-3-7-sonnet-20250219-v1:0", {}, "3 0.30 15"),
        ("anthropic.claude-3-7-sonnet-20250219-v1:0", {"region": "us-east-1"}, "3 0.30 15"),
        ("amazon.nova-lite-v1:0", {}, "0.06 0.015 0.24"),
        ("amazon.nova-lite-v1:0", {"region": "us-east-1"}, "0.06 0.015 0.24"),
        ("us.amazon.nova-2-lite-v1:0", {}, "0.33 0.0825 2.75"),
        ("claude-sonnet-4-5@20250929", {"region": "us-east5"}, "3.3 0.33 16.5"),
        ("claude-sonnet-4-5@20250929", {"region": "global"}, "3 0.30 15"),
        ("claude-3-5-haiku@20241022", {"region": "us-east5"}, "0.8 0.08 4"),
        ("gpt-5.6-sol", {"at": "2026-08-20"}, "5 0.50 30"),
        ("gpt-5.6-sol", {"at": "2026-08-21"}, "4 0.40 20"),
        ("gpt-5.6-sol", NOVEMBER, "4 0.40 20"),
        ("gpt-5.5", {"service_tier": "priority"}, "12.5 1.25 75"),
        ("gpt-5.4", {"tokens": 272_001, "service_tier": "flex"}, "2.5 0.25 11.25"),
        ("gpt-4.1", {"service_tier": "priority"}, "3.5 0.875 14"),
        ("gpt-4o", {"service_tier": "priority"}, "4.25 2.125 17"),
        ("gpt-6-astra", ULTRAFAST, "60 6 300"),
        ("gpt-6.1-sol", ULTRAFAST, "12 0.6 60"),
        ("gpt-6.2-sol", {"at": "2027-02-28T23:00", **ULTRAFAST}, "6 0.3 30"),
        ("gpt-6.2-sol", {"at": "2027-03-01", **ULTRAFAST}, "12 0.6 60"),
        ("azure/us/gpt-6.2-sol", {}, "2.2 0.11 11"),
        ("azure/gpt-6.2-sol", {"region": "eu"}, "2.4 0.12 12"),
        ("gemini-4-argon", NOVEMBER, "2 0.10 10"),
        ("gemini-3.8-flash", {"at": "2026-12-31T23:59"}, "0.75 0.075 3.75"),
        ("gemini-3.1-pro-preview", {"tokens": 200_001}, "4 0.40 18"),
        ("gemini-3.1-pro-preview", BATCH, "1 0.20 6"),
        ("gemini-2.5-pro", {"tokens": 200_001, **NOVEMBER}, "2.50 0.25 15"),
        ("gemini-2.5-pro", NOVEMBER | BATCH, "0.625 0.125 5"),
        ("gemini-2.5-pro", {"tokens": 200_001, "at": "2026-12-01"}, "0.75 0.075 3.75"),
        ("gemini-2.5-pro", {}, "1.50 0.15 7.50"),
        ("vertex_ai/gemini-2.5-pro", {}, "1.25 0.125 10"),
        ("vertex_ai/gemini-2.5-flash", BATCH, "0.15 0.03 1.25"),
        ("gemini-2.5-flash", BATCH, "0.15 0.015 1.25"),
        ("vertex_ai/gemini-2.5-flash", {"service_tier": "ON_DEMAND_PRIORITY"}, "0.54 0.054 4.5"),
        ("deepseek-flash", {"at": "2026-12-14T01:00"}, "0.30 0.006 1.20"),  # a Monday
        ("deepseek-flash", {"at": "2026-12-14T04:00"}, "0.15 0.003 0.60"),
        ("deepseek-flash", {"at": "2026-12-18T09:59"}, "0.30 0.006 1.20"),
        ("deepseek-flash", {"at": "2026-12-19T02:00"}, "0.15 0.003 0.60"),
        ("deepseek-flash", {"at": "2026-10-01T02:00"}, "0.15 0.003 0.60"),  # National Day
        ("deepseek-v4-pro", {"at": "2026-08-17T06:00"}, "1.32 0.044 3.96"),
        ("deepseek-v4-pro", {"at": "2026-08-17T10:00"}, "0.66 0.022 1.98"),
        ("deepseek-v4-pro", {"at": "2026-08-16T15:59"}, "0.435 0.003625 0.87"),
        ("deepseek-v4-pro", {"at": "2026-08-16T16:00"}, "0.66 0.022 1.98"),
        (
            "deepseek-v4-pro",
            {"at": "2026-08-22T02:00"},
            "1.32 0.044 3.96",
        ),  # the last peak Saturday
        ("deepseek-v4-pro", {"at": "2026-08-23T02:00"}, "0.66 0.022 1.98"),
        ("deepseek-v4-flash", {"at": "2026-09-10T03:00"}, "0.44 0.014 1.32"),
        ("deepseek-chat", {"at": "2026-06-01"}, "0.14 0.0028 0.28"),
        ("deepseek-chat", {"at": "2026-12-14T01:00"}, "0.30 0.006 1.20"),
        ("deepseek-reasoner", {"at": "2026-12-14T04:00"}, "0.15 0.003 0.60"),
        ("grok-4.3", BATCH, "1 0.16 2"),
        *[(f"glm-5.{minor}", {}, "1.40 0.26 4.40") for minor in (1, 2, 3, 4)],
        ("qwen4-max", {}, "1.50 0.075 4.50"),
        ("anthropic/claude-opus-4.6:batch", {}, "2.5 0.25 12.5"),
    ],
)
def test_conditional_rates(name, conditions, figures):
    assert rates(name, **conditions) == decimals(figures)


@pytest.mark.parametrize(
    ("name", "conditions", "rate", "figure"),
    [
        ("gemini-3.8-flash", {}, "cache_storage_per_hour", "1"),
        ("gemini-3.8-flash", NOVEMBER, "cache_storage_per_hour", "0.50"),
        ("gemini-3.1-pro-preview", {"tokens": 300_000, **BATCH}, "cache_storage_per_hour", "4.5"),
        ("vertex_ai/gemini-2.5-pro", {}, "cache_storage_per_hour", "4.5"),
        ("gemini-2.5-flash", {}, "cache_storage_per_hour", "1"),
        ("gemini-3.5-flash", {}, "cache_storage_per_hour", None),
        ("vertex_ai/gemini-4-neon", {"at": "2027-01-11"}, "cache_write", None),
        ("vertex_ai/gemini-4-neon", {"at": "2027-01-12"}, "cache_write", "3.75"),
        ("gemini-4-neon", {"at": "2027-01-12"}, "cache_write", None),
        ("google/gemini-2.5-pro", {}, "cache_write", "1.625"),  # 1.25 + 4.50 / 12
        ("azure/gpt-6-sol", {"at": "2026-10-31"}, "cache_write_long", None),
        ("azure/gpt-6-sol", {"at": "2026-11-01"}, "cache_write_long", "5"),
        ("global.openai.gpt-6-sol", {}, "cache_write_long", None),
        ("claude-sonnet-4-5", BATCH, "web_search", "10"),
        ("qwen4-max", {}, "cache_write", "1.875"),
        ("qwen4-max", {}, "cache_write_long", "3"),
        ("deepseek-flash", {}, "cache_write", None),
        ("glm-5.2", {}, "cache_write", None),
    ],
)
def test_other_rates(name, conditions, rate, figure):
    assert getattr(entry(name, **conditions), rate) == (figure and Decimal(figure))


@pytest.mark.parametrize(
    "labels",
    [
        {"speed": "fast", **BATCH},
        {"service_tier": "priority"},
        {"service_tier": "PROVISIONED_THROUGHPUT"},
        {"speed": "ludicrous"},
        {"region": "mars"},
    ],
)
def test_what_the_table_cannot_price_is_not_standard(labels):
    assert entry("claude-opus-5", **labels) is None


@pytest.mark.parametrize("word", ["standard", "Default", "auto", "ON_DEMAND", "not_available", ""])
def test_words_for_the_usual(word):
    assert rates("claude-opus-5", service_tier=word, speed=word, region=word) == decimals("5 .5 25")


@pytest.mark.parametrize("provider", [None, "bedrock", "vertex", "azure"])
def test_every_listed_name_has_a_cited_price(provider):
    models = {CATALOG.resolve(name, provider) for name in CATALOG.names()}
    assert provider or None not in models
    for model in models - {None}:
        assert all(price.source and price.checked for price in model.prices)
        assert entry(model.id, model.provider).input > 0, model
