"""Providers, service tiers and regions, from the many spellings in logs to the table's one."""

import re
from typing import Final

ANY_REGION: Final = "regional"
"""Every region but the global endpoint and government clouds, which have prices of their own."""
GOVERNMENT: Final = "us-gov"

_NO_CONDITION = frozenset(
    [
        "standard",
        "standard_only",
        "default",
        "auto",
        "on_demand",
        "normal",
        "global",
        "global_standard",
        "not_available",
        "none",
        "null",
        "unknown",
        "unspecified",
        "traffic_type_unspecified",
        "service_tier_unspecified",
    ]
)
_SAME_TIER = {"batches": "batch", "fast": "priority"}
_GEOGRAPHIES = {
    GOVERNMENT: ("us-gov",),
    "us": ("us-",),
    "eu": ("eu-", "europe-"),
    "apac": ("ap-", "asia-"),
}

_SPELLINGS = {
    "anthropic": "claude claudecode anthropicmessages claudeplatform claudeplatformonaws",
    "bedrock": "aws awsbedrock amazon amazonbedrock bedrockconverse bedrockmantle bedrockruntime",
    "vertex": "vertexai vertexaibeta googlevertex googlevertexai gcpvertexai googlevertexanthropic"
    " vertexanthropic anthropicvertex vertexailanguagemodels vertexaianthropicmodels googlecloud",
    "openai": "codex openaicodex openaichat openairesponses textcompletionopenai",
    "azure": "azureopenai azureai azureaiopenai azureaiinference azaiopenai azureopenairesponses"
    " foundry microsoftfoundry",
    "gemini": "google googleai googleaistudio googlegenai googlegenerativeai googlegla googlegemini"
    " gcpgemini gcpgenai geminicli googlegeminicli",
    "qwen": "alibaba alibabacloud alibabacloudint dashscope qwencloud",
    "together": "togetherai",
    "fireworks": "fireworksai",
    "gmicloud": "gmi",
    "novita": "novitaai",
    "wandb": "weightsbiases",
}
_PROVIDERS = {spelling: name for name, all_ in _SPELLINGS.items() for spelling in all_.split()}
_NO_PROVIDER = frozenset({"", "litellm", "litellmproxy", "unknown", "none", "null"})
_API_SUFFIX = re.compile(r"\.(chat|responses|messages|completions?)$")


def provider_name(spelling: str | None) -> str | None:
    """The table's name for a provider, or None for a proxy or a blank, which say nothing."""
    text = _API_SUFFIX.sub("", (spelling or "").strip().lower())
    text = "".join(filter(str.isalnum, text))
    return None if text in _NO_PROVIDER else _PROVIDERS.get(text, text)


def condition_label(spelling: str | None) -> str | None:
    """A speed or region in lower case, or None for one of the words for the usual."""
    text = (spelling or "").strip().lower()
    return text if text and text.replace("-", "_") not in _NO_CONDITION else None


def tier_label(spelling: str | None) -> str | None:
    tier = condition_label(spelling)
    tier = tier and tier.removeprefix("on_demand_")
    return tier and _SAME_TIER.get(tier, tier)


def enclosing_regions(region: str) -> list[str]:
    """The names a price for `region` may be listed under, narrowest first."""
    geography = next((g for g, starts in _GEOGRAPHIES.items() if region.startswith(starts)), region)
    return [region, geography] if geography == GOVERNMENT else [region, geography, ANY_REGION]
