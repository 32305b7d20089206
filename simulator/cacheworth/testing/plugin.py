"""The pytest plugin. Every run loads it, so it imports the rest only when a fixture is used."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from cacheworth.testing.assertions import CacheChecks
    from cacheworth.testing.provider import OfflineProvider


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("cacheworth")
    group.addoption(
        "--cacheworth-update",
        action="store_true",
        help="Write stored ledgers instead of comparing.",
    )
    group.addoption(
        "--cacheworth-quote", action="store_true", help="Quote prompts where a prefix diverged."
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "cacheworth(**settings): set up the offline provider")


@pytest.fixture
def offline_provider(request: pytest.FixtureRequest) -> "OfflineProvider":
    """A provider with empty caches, set up by any `cacheworth` marks; the closest mark wins."""
    from cacheworth.testing.provider import OfflineProvider

    marks = reversed(list(request.node.iter_markers("cacheworth")))
    return OfflineProvider(**{name: value for m in marks for name, value in m.kwargs.items()})


@pytest.fixture
def cache_checks(
    request: pytest.FixtureRequest, offline_provider: "OfflineProvider"
) -> "CacheChecks":
    """Assertions on the ledger of `offline_provider`. Stored ledgers lie beside the test's file."""
    from cacheworth.testing.assertions import CacheChecks

    return CacheChecks(
        offline_provider,
        folder=request.path.parent,
        update=request.config.getoption("--cacheworth-update"),
        quote=request.config.getoption("--cacheworth-quote"),
    )
