import gzip
import re

import pytest

from tests.catalog.lookups import CATALOG, decimals, rates

SONNET = "claude-sonnet-4-5"
PROFILE = "arn:aws:bedrock:us-east-1:1:inference-profile/"


@pytest.mark.parametrize(
    ("name", "hint", "expected"),
    [
        (" Claude-Sonnet-4-5-20250929[1M] ", None, (SONNET, "anthropic", "anthropic", None)),
        ("anthropic/claude-sonnet-4-5", "litellm", (SONNET, "anthropic", "anthropic", None)),
        (SONNET, "openai", (SONNET, "anthropic", "anthropic", None)),
        (SONNET, "aws.bedrock", (SONNET, "bedrock", "bedrock-converse", None)),
        (
            f"{PROFILE}eu.anthropic.{SONNET}-20250929-v1%3A0",
            "anthropic",
            (SONNET, "bedrock", "bedrock-converse", "eu"),
        ),
        (
            f"bedrock/converse/global.anthropic.{SONNET}-20250929-v1:0",
            None,
            (SONNET, "bedrock", "bedrock-converse", "global"),
        ),
        ("claude-3-5-sonnet-v2@20241022", None, ("claude-3-5-sonnet", "vertex", "anthropic", None)),
        (
            "projects/p/locations/us-central1/publishers/google/models/gemini-2.0-flash-001",
            None,
            ("gemini-2.0-flash", "vertex", "gemini", "us-central1"),
        ),
        ("models/gemini-2.5-flash", "Google", ("gemini-2.5-flash", "gemini", "gemini", None)),
        ("litellm_proxy/deepseek-chat", "openai", ("deepseek-chat", "deepseek", "deepseek", None)),
        ("gpt-5-2025-08-07", "azure.ai.openai", ("gpt-5", "azure", "openai-responses", None)),
        ("openai/gpt-4o-mini", None, ("gpt-4o-mini", "openai", "openai-chat", None)),
        (
            "anthropic/claude-4.6-opus-20260205",
            "openrouter/Google",
            ("anthropic/claude-opus-4.6", "openrouter", "openrouter", None),
        ),
        (
            "openrouter/anthropic/claude-sonnet-4.5",
            None,
            ("anthropic/claude-sonnet-4.5", "openrouter", "openrouter", None),
        ),
    ],
)
def test_decorations(name, hint, expected):
    model = CATALOG.resolve(name, hint)
    assert (model.id, model.provider, model.api, model.region) == expected


@pytest.mark.parametrize(
    "name",
    [None, " ", "/", "claude-sonnet-4-5-turbo", "claude-opus-5-9", "gpt-5x", "my-gpt-4o", "sonnet"],
)
def test_never_by_resemblance(name):
    assert CATALOG.resolve(name) is None


def test_a_snapshot_keeps_its_own_price():
    assert rates("gpt-4o-2024-05-13")[0] == 5
    assert rates("gpt-4o-2024-08-06") == decimals("2.50 1.25 10")


@pytest.mark.parametrize(
    ("name", "host"),
    [
        ("deepseek/deepseek-v4-flash", "openrouter/Wafer"),
        ("deepseek/deepseek-v4-flash", "openrouter/Alibaba"),
        ("deepseek/deepseek-v4-flash", "some-gateway"),
        ("groq/claude-sonnet-4-5", None),
        ("gpt-5", "github-copilot"),
        ("glm-5", "zhipuai"),
        ("ollama/qwen3-max", None),
    ],
)
def test_a_host_never_gets_another_hosts_price(name, host):
    assert CATALOG.resolve(name, host) is None


def test_the_host_sets_the_price_on_openrouter():
    name = "deepseek/deepseek-v4-flash-20260423"
    assert rates(name, "openrouter/DeepSeek", at="2026-06-01") == decimals("0.14 0.0028 0.28")
    assert rates("z-ai/glm-5-turbo", "openrouter/Z.AI") == decimals("1.2 0.24 4")
    assert rates(name, "openrouter/DeepInfra") == rates("deepinfra/deepseek-ai/DeepSeek-V4-Flash")
    assert rates(name, "openrouter/DeepInfra") != rates(name, "openrouter/DeepSeek")


@pytest.mark.parametrize("name", ["z-ai/glm-4.5-air:free", "unheard-of/model:free"])
def test_a_free_variant_costs_nothing(name):
    assert rates(name, "openrouter/Anyone") == [0, 0, 0]


def test_every_name_in_the_public_traces_resolves(shared):
    names = set()
    for folder in ("recorded", "usage"):
        for path in (shared / "traces" / folder).rglob("*.json*"):
            text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            names.update(re.findall(rb'"model(?:Id|Version)?": ?"([^"]+)"', text))
    unknown = {name for name in names if CATALOG.resolve(name.decode()) is None}
    assert len(names) > 50
    assert unknown <= {b"<synthetic>", b"inkeep-rag"}
