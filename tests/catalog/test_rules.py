"""Cache rules and capabilities against the providers' documentation."""

import pytest

from tests.catalog.lookups import CATALOG

LEVELS = ("low", "medium", "high")


def cache(name):
    return CATALOG.resolve(name).cache


@pytest.mark.parametrize(
    ("models", "minimum"),
    [
        ("fable-5 fable-5-1 fable-5-2 mythos-5 mythos-5-2 opus-5 opus-5-5 sonnet-5-5", 512),
        ("haiku-5-5", 512),
        ("opus-4 opus-4-1 opus-4-8 sonnet-4 sonnet-4-5 sonnet-4-6 sonnet-5", 1024),
        ("opus-4-7 mythos-preview 3-5-haiku", 2048),
        ("opus-4-5 opus-4-6 haiku-4-5", 4096),
        ("opus-5-6 sonnet-5-6", None),
    ],
)
def test_claude_minimum_prefix(models, minimum):
    for model in models.split():
        marks = cache(f"claude-{model}").marks
        assert (marks.minimum_tokens, marks.short_ttl, marks.long_ttl) == (minimum, 300, 3600)
        assert marks.merges_tool_runs


def test_bedrock_differs():
    opus = cache("us.anthropic.claude-opus-4-7").marks
    assert (opus.minimum_tokens, opus.in_batches, opus.merges_tool_runs) == (4096, False, False)
    gpt = cache("global.openai.gpt-5.6-luna").marks
    assert (gpt.short_ttl, gpt.long_ttl) == (1800, None)
    assert CATALOG.resolve("amazon.nova-pro-v1:0").capabilities.cache_in_tools is False


@pytest.mark.parametrize("name", ["gpt-5.6", "gpt-6-luna", "azure/gpt-6.2-sol"])
def test_gpt_with_marks(name):
    marks = cache(name).marks
    assert (marks.minimum_tokens, marks.short_ttl, marks.long_ttl) == (1024, 1800, 43200)
    assert marks.automatic and marks.long_mark_rewrites_short and not marks.long_marks_first
    assert cache(name).interval is None


@pytest.mark.parametrize(
    ("name", "minimum", "step", "hit_rates"),
    [
        ("gpt-4o", 1024, 128, "openai-in-memory"),
        ("gpt-5.4", 1024, 128, "openai"),
        ("azure/gpt-5.4", 1024, 128, "openai-in-memory"),
        ("azure/gpt-5.5", 1024, 2048, "openai"),
        ("gemini-2.5-flash", 2048, None, "gemini"),
        ("gemini-3.8-flash", 4096, None, "gemini"),
        ("vertex_ai/gemini-3.8-flash", 6144, None, "gemini"),
        ("vertex_ai/gemini-3.6-flash", 4096, None, "gemini"),
        ("deepseek-chat", 64, 64, "deepseek"),
        ("grok-4.7", None, None, "generic"),
        ("glm-5.3", None, None, "generic"),
        ("qwen4-max", 1024, None, "generic"),
        ("deepinfra/Qwen/Qwen3-30B-A3B", None, None, "generic"),
    ],
)
def test_interval_caches(name, minimum, step, hit_rates):
    rules = cache(name).interval
    assert (rules.minimum_tokens, rules.step_tokens, rules.hit_rates) == (minimum, step, hit_rates)


def test_cache_resources():
    assert cache("gemini-4-neon").resource is None
    assert cache("vertex_ai/gemini-4-neon").resource is None
    assert cache("gemini-2.5-pro").resource.creation_billed is None
    vertex = cache("vertex_ai/gemini-3.8-flash").resource
    assert (vertex.minimum_tokens, vertex.minimum_ttl, vertex.creation_billed) == (4096, 60, True)
    routed = cache("google/gemini-2.5-flash")
    assert (routed.resource, routed.marks.max_marks, routed.marks.renewal) == (None, 1, "none")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (
            "claude-fable-5 claude-mythos-5-2 claude-opus-5-5 claude-opus-5-6 claude-sonnet-5-6",
            {"thinking_off": False, "budget_thinking": False, "efforts": (*LEVELS, "xhigh", "max")},
        ),
        ("claude-sonnet-5-5", {"thinking_off": False, "thinking_off_type": "between_tools"}),
        ("claude-opus-5 claude-haiku-5-5", {"thinking_off_max_effort": "high"}),
        ("claude-sonnet-5", {"thinking_by_default": True, "thinking_off": True}),
        ("claude-opus-4-7 claude-opus-4-8", {"thinking_by_default": False, "token_ratio": 1.3}),
        (
            "claude-opus-4-6 anthropic/claude-sonnet-4.6",
            {"budget_thinking": True, "adaptive_thinking": True, "efforts": (*LEVELS, "max")},
        ),
        ("claude-opus-4-5", {"adaptive_thinking": False, "efforts": LEVELS}),
        (
            "claude-sonnet-4-5 claude-haiku-4-5",
            {"efforts": (), "earlier_thinking": "stripped", "tool_overhead_tokens": 496},
        ),
        ("claude-opus-5-5 claude-sonnet-5-6 claude-haiku-5-5", {"default_effort": "medium"}),
        ("claude-fable-5-1 claude-opus-5-6", {"refuses_edited_prefix": True}),
        ("gpt-5", {"efforts": ("minimal", *LEVELS), "budget_thinking": False}),
        ("gpt-5.1", {"efforts": ("none", *LEVELS), "default_effort": "none"}),
        ("gpt-5.2 gpt-5.4", {"efforts": ("none", *LEVELS, "xhigh"), "default_effort": "none"}),
        ("gpt-6-sol", {"efforts": ("none", *LEVELS, "xhigh", "max")}),
        ("gpt-6.3-astra gpt-6.1-sol gpt-6.2-sol", {"efforts": (*LEVELS, "xhigh", "max")}),
        ("gemini-2.5-pro", {"min_budget": 128, "max_budget": 32768, "thinking_off": False}),
        ("gemini-2.5-flash", {"min_budget": 1, "max_budget": 24576, "efforts": ()}),
        ("gemini-2.5-flash-lite", {"min_budget": 512, "thinking_off": True}),
        ("gemini-3.6-flash", {"efforts": ("minimal", *LEVELS)}),
        ("gemini-3.7-flash gemini-4-argon", {"efforts": LEVELS}),
        ("gemini-4-neon", {"efforts": (*LEVELS, "xhigh"), "budget_thinking": False}),
        ("deepseek-v4-pro glm-5.4", {"efforts": ("low", "high", "max")}),
        ("glm-5.3", {"default_effort": "max", "thinking_off": False}),
        ("grok-4.3", {"efforts": ("none", *LEVELS)}),
        ("qwen4-max", {"efforts": None, "thinking_off": None}),
    ],
)
def test_capabilities(names, expected):
    for name in names.split():
        assert CATALOG.resolve(name).capabilities.model_dump(include=set(expected)) == expected
