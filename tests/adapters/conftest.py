import pytest

from cacheworth.catalog import Catalog


@pytest.fixture(scope="session")
def model():
    """Looks a model up in the bundled table."""
    return Catalog.load().resolve
