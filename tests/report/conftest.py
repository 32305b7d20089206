import matplotlib
import pytest
from matplotlib import pyplot

import cacheworth as cw
from cacheworth.analysis.checks import Check, Checks
from tests.builders import counts, trace

matplotlib.use("Agg")

_RESULTS = {
    "comparison": lambda: cw.compare("sample:claude-code"),
    "models": lambda: cw.compare("sample:rag", model=["claude-sonnet-4-5", "gpt-5.4"]),
    "ledger": lambda: cw.ledger("sample:mixed-bill"),
    "prices": lambda: cw.prices("gemini-2.5-flash"),
    "fanout": lambda: cw.fanout("claude-sonnet-4-5", 10_000, 16),
    "validation": lambda: cw.validate("sample:claude-code"),
    "explanation": lambda: cw.explain("sample:claude-code"),
    "optimization": lambda: cw.optimize("sample:support-chat"),
    "curves": lambda: cw.sweep("sample:gemini-docs", "ttl", "5m,1h,6h", ["explicit:{}"]),
    "map": lambda: cw.sweep(
        "sample:support-chat",
        {"write_premium": "1,9", "read_multiple": "0.1,0.5"},
        policies=["none", "5m"],
    ),
    "diff": lambda: cw.diff("sample:support-chat", cw.simulate("sample:support-chat", "5m")),
    "checks": lambda: Checks(
        [Check("cost", False, "at most $1.00", "$4.30", ("round 7: $0.10",))],
        cw.ledger("sample:support-chat"),
    ),
}


@pytest.fixture(scope="session", params=_RESULTS)
def result(request):
    """One result of each kind."""
    return _RESULTS[request.param]()


@pytest.fixture
def two_turns(tmp_path):
    """100,000 tokens sent twice, ten minutes apart, with caching off.

    That is $0.60 as it is, $0.75 with a TTL of 5m (two writes) and $0.63 with 1h (write and read).
    """
    return trace(tmp_path, [counts(0, 100_000), counts(600, 100_000)])


@pytest.fixture
def partly_unknown(tmp_path):
    """A round of $0.30, then one on a model that has no price."""
    return trace(tmp_path, [counts(0, 100_000), counts(3600, 50_000, model="acme-1")])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")
