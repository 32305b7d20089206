import pytest

from cacheworth.accounting import Pricer, Terms
from cacheworth.catalog import Catalog
from cacheworth.model.trace import Trace

PRICES = """
[[models.full.prices]]
input = "3"
cached_input = "0.30"
cache_write = "3.75"
cache_write_long = "6"
output = "15"
cache_storage_per_hour = "1"
web_search = "10"

[[models.full.prices]]
service_tier = "batch"
input = "1.50"
cached_input = "0.15"
cache_write = "1.875"
output = "7.50"

[[models.reads.prices]]
input = "2"
cached_input = "0.50"
output = "8"

[[models.plain.prices]]
input = "2"
output = "8"

[[models.tiered.prices]]
input = "1"
output = "10"

[[models.tiered.prices]]
input_tokens_above = 200000
input = "2"
output = "20"

[[models.dated.prices]]
input = "4"
output = "20"

[[models.dated.prices]]
effective_from = "2026-06-01"
input = "2"
output = "10"

[[models.tiny.prices]]
input = "0.0000005"
output = "0"

[[models.dear.prices]]
input = "1000000"
output = "0"
"""


@pytest.fixture(scope="session")
def catalog(tmp_path_factory):
    path = tmp_path_factory.mktemp("prices") / "prices.toml"
    path.write_text(PRICES)
    return Catalog.load(path)


@pytest.fixture(scope="session")
def price(catalog):
    """The ledger of some rounds, each given as a dict of trace columns."""

    def ledger(*rounds, skipped=(), **terms):
        names = dict.fromkeys(name for each in rounds for name in each)
        columns = {name: [each.get(name) for each in rounds] for name in names}
        trace = Trace.from_columns(columns, skipped=skipped)
        return Pricer(trace, Terms(catalog, **terms)).ledger()

    return ledger
