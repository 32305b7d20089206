"""httpx and its fork httpx2 have one interface, but an SDK takes the client of only its own."""

from importlib import import_module, metadata
from types import ModuleType
from typing import Final

from cacheworth.model.errors import InputError

_DISTRIBUTIONS: Final = {"anthropic": "anthropic", "openai": "openai", "gemini": "google-genai"}


def library_for(sdk: str) -> ModuleType:
    """The library that the installed version of an SDK depends on."""
    if sdk not in _DISTRIBUTIONS:
        raise InputError(f"no client for {sdk!r}; choose from {', '.join(_DISTRIBUTIONS)}")
    try:
        needs = metadata.requires(_DISTRIBUTIONS[sdk]) or ()
    except metadata.PackageNotFoundError:
        raise InputError(f"the package {_DISTRIBUTIONS[sdk]} is not installed") from None
    uses_fork = any(need.startswith("httpx2") and "extra" not in need for need in needs)
    return import_module("httpx2" if uses_fork else "httpx")


def library_of(client: object) -> ModuleType:
    """The library that a client, or the SDK's subclass of one, comes from."""
    for kind in type(client).__mro__:
        package = kind.__module__.partition(".")[0]
        if package in ("httpx", "httpx2") and hasattr(client, "event_hooks"):
            return import_module(package)
    raise InputError(f"a {type(client).__name__} is not a client of httpx or httpx2")
