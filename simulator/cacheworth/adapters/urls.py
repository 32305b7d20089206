"""What a request's URL says about the call."""

import re
from functools import lru_cache
from typing import Final, NamedTuple
from urllib.parse import unquote


class Endpoint(NamedTuple):
    api: str
    provider: str | None
    """Who bills; None for a host that is not known, such as a proxy."""
    model: str | None
    region: str | None
    """Set only where it can change the price. On Bedrock that is only GovCloud."""
    operation: str
    """generate, cache-create, cache-update, cache-delete, cache-get, cache-list or other."""


_HOSTS: Final = (
    (r"api\.anthropic\.com", "anthropic", "anthropic"),
    (r"(?:(?P<region>\w+)\.)?api\.openai\.com", "openai", "openai-chat"),
    (r".+\.(?:openai|cognitiveservices|services\.ai)\.azure\.com", "azure", "openai-chat"),
    (
        r"(?:.+\.)?bedrock[\w-]*\.(?:(?P<region>us-gov-[\w-]+)\.|.+\.)?(?:amazonaws\.com|api\.aws)",
        "bedrock",
        "openai-chat",
    ),
    (r"generativelanguage\.googleapis\.com", "gemini", "gemini"),
    (r"(?:(?P<region>.+)-)?aiplatform\.(?:.+\.)?googleapis\.com", "vertex", "gemini"),
    (r"(?:\w+\.)?openrouter\.ai", "openrouter", "openrouter"),
    (r"api\.deepseek\.com", "deepseek", "deepseek"),
    (r"(?:[\w-]+\.)?api\.x\.ai", "xai", "xai"),
    (r"api\.z\.ai|open\.bigmodel\.cn", "zai", "zai"),
    (r"(?:.+\.)?dashscope[\w-]*\.aliyuncs\.com", "qwen", "qwen"),
)
"""A host, who bills there, and its own API."""

_GENERATING: Final = (
    (r"/model/(?P<model>.*anthropic.*)/invoke(?:-with-response-stream)?", "anthropic"),
    (
        r"/model/(?P<model>.+)/(?:converse|invoke)(?:-stream|-with-response-stream)?",
        "bedrock-converse",
    ),
    (r"/anthropic/models/(?P<model>(?!count-tokens)[^/:]+):(?:streamR|r)awPredict", "anthropic"),
    (r"/models/(?P<model>[^/:]+):(?:streamG|g)enerateContent", "gemini"),
    (r"/v1/messages", "anthropic"),
    (r"/responses(?:/compact)?", "openai-responses"),
    (r"/chat/completions", "openai-chat"),
    (r"/api/(?:chat|generate)", "ollama"),
)
"""How the path of a model call ends. An Azure deployment is named freely, so names no model."""

_CHAT_DIALECTS: Final = ("openrouter", "deepseek", "xai", "zai", "qwen")
_ON_RESOURCE: Final = {"PATCH": "cache-update", "DELETE": "cache-delete"}


def api_of_url(url: str, method: str = "POST") -> Endpoint | None:
    """None if neither the host nor the path is that of a known API."""
    return _endpoint(re.split("[?#]", url, maxsplit=1)[0].strip().rstrip("/"), method.upper())


@lru_cache(maxsize=1024)
def _endpoint(url: str, method: str) -> Endpoint | None:
    authority, _, path = (
        url.partition("://")[2].partition("/") if "://" in url else url.partition("/")
    )
    host, path = authority.rpartition("@")[2].partition(":")[0].lower(), f"/{unquote(path)}"
    provider, own_api, region = _host(host)
    if provider == "vertex":
        location = re.search(r"/locations/([a-z][a-z0-9-]*)/", path)
        region = location[1] if location else region or "global"
    if resource := re.search(r"/cachedContents(/[^/]+)?$", path):
        on_all = "cache-create" if method == "POST" else "cache-list"
        operation = _ON_RESOURCE.get(method, "cache-get") if resource[1] else on_all
        return Endpoint("gemini", provider, None, region, operation)
    for pattern, api in _GENERATING:
        if found := re.search(f"{pattern}$", path):
            if api == "openai-chat" and own_api in _CHAT_DIALECTS:
                api = own_api
            model = found.groupdict().get("model")
            return Endpoint(
                api, provider, model, region, "generate" if method == "POST" else "other"
            )
    return None if own_api is None else Endpoint(own_api, provider, None, region, "other")


def _host(host: str) -> tuple[str | None, str | None, str | None]:
    for pattern, provider, api in _HOSTS:
        if found := re.fullmatch(pattern, host):
            return provider, api, found.groupdict().get("region")
    return None, None, None
