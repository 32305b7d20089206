"""The documented decorations of a model's name, taken apart."""

import re
from typing import Final, NamedTuple

from cacheworth.catalog.labels import ANY_REGION, provider_name

VENDORS: Final = {
    "anthropic": "anthropic",
    "openai": "openai",
    "gemini": "google",
    "deepseek": "deepseek",
    "xai": "xai",
    "zai": "zai",
    "qwen": "qwen",
}
"""The providers that sell their own models, and the maker's name for each."""
CLOUDS: Final = {
    "bedrock": ("anthropic", "openai"),
    "vertex": ("gemini", "anthropic"),
    "azure": ("openai", "anthropic"),
}
"""Whose models each cloud resells at the maker's list price."""
OPENROUTER: Final = "openrouter"
OPENROUTER_PREFIXES: Final = VENDORS | {"xai": "x-ai", "zai": "z-ai"}

_ROUTES = frozenset(
    [
        "litellm",
        "litellm_proxy",
        "models",
        "converse",
        "invoke",
        "mantle",
        "responses",
        "chat_completions",
    ]
)
_DATE = re.compile(r"(?:[-@]20\d\d-?[01]\d-?[0-3]\d|[-@]00\d|@default|@latest)$")
_REGION = re.compile(r"global(?:-standard)?|us|eu|apac|us-gov|[a-z]{2}(?:-gov)?-[a-z]+-\d")
_BEDROCK_PROFILES = frozenset(["global", "us", "eu", "apac", "jp", "au", "ca", "in", "us-gov"])
_BEDROCK_MAKERS = frozenset(
    ["anthropic", "openai", "amazon", "deepseek", "qwen", "zai", "xai", "google"]
)


class Name(NamedTuple):
    bare: str
    """The model's own name, with its date if it has one."""
    platform: str | None = None
    """The cloud, router or host that the spelling belongs to."""
    maker: str | None = None
    """A leading `openai/` or the like, as spelled. It may be LiteLLM's or OpenRouter's."""
    region: str | None = None
    variant: str | None = None
    """OpenRouter's `free` or `batch`."""

    @property
    def undated(self) -> str:
        return undated(self.bare)


def undated(name: str) -> str:
    return _DATE.sub("", name)


def parse_name(spelling: str) -> Name:
    text = spelling.strip().lower().replace("%3a", ":").replace("%2f", "/").removesuffix("[1m]")
    *path, last = text.split("/")
    name = Name(last)
    segments = iter(path)
    for segment in segments:
        if segment in ("projects", "locations", "publishers"):
            value = next(segments, None)
            region = value if segment == "locations" else name.region
            name = name._replace(platform="vertex", region=region)
        else:
            name = _with_prefix(name, segment)
    return _without_suffixes(_without_bedrock_prefixes(name))


def _with_prefix(name: Name, segment: str) -> Name:
    if segment in _ROUTES or not segment:
        return name
    if segment.startswith("arn:") and ":bedrock:" in segment:
        return name._replace(platform="bedrock", region=segment.split(":")[3] or None)
    if name.platform and _REGION.fullmatch(segment):
        return name._replace(region=segment)
    provider = provider_name(segment)
    if provider in VENDORS or name.platform:
        return name._replace(maker=segment)
    return name._replace(platform=provider)


def _without_bedrock_prefixes(name: Name) -> Name:
    profile, _, rest = name.bare.partition(".")
    if profile not in _BEDROCK_PROFILES:
        profile, rest = "", name.bare
    maker, _, model = rest.partition(".")
    if maker not in _BEDROCK_MAKERS or not model:
        return name
    # With no inference profile, a request is served in the region it is sent to.
    region = profile or name.region or ANY_REGION
    model = model if maker in CLOUDS["bedrock"] else rest
    model = re.sub(r"-v\d(:\d+)?(:\d+k)?$|-\d:\d+$", "", model)
    return name._replace(bare=model, platform="bedrock", region=region)


def _without_suffixes(name: Name) -> Name:
    model, _, suffix = name.bare.rpartition(":")
    if model and suffix in ("free", "batch"):
        return name._replace(bare=model, variant=suffix)
    if model and suffix in ("beta", "nitro", "floor", "exacto"):
        return name._replace(bare=model)
    if (versioned := re.fullmatch(r"(.+)-v\d:\d+", name.bare)) is not None:
        return name._replace(bare=versioned[1], platform=name.platform or "bedrock")
    if "@" in name.bare and name.undated != name.bare:
        return name._replace(
            bare=re.sub(r"-v\d@", "@", name.bare), platform=name.platform or "vertex"
        )
    return name
