from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of public traces that lies beside the checkout, where there is one."""
    if not (SHARED / "traces").is_dir():
        pytest.skip("the public traces in ../shared are absent")
    return SHARED
