import pytest

from cacheworth.readers import read


@pytest.fixture
def table(tmp_path):
    """The trace of a file with the given text."""

    def trace(text, name="usage.csv", **options):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read(path, **options)

    return trace
