"""The benchmarks can write every format that can be read."""

import pytest

import cacheworth as cw
from cacheworth.readers.formats import FORMATS, TABLE_FORMAT
from tests.benchmarks.formats import log


@pytest.mark.parametrize("format", [name for name in FORMATS if name != TABLE_FORMAT])
def test_a_generated_log_holds_what_its_generator_says(tmp_path, format):
    totals = log(str(tmp_path / "log"), format, 50)
    trace = cw.read(tmp_path / "log", format=format, strict=True)
    assert len(trace) == totals["rounds"]
    assert trace.column("input_tokens").sum() == totals["input_tokens"]
