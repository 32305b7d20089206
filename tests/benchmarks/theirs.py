"""The Python peers' side of the benchmarks, run in their own environment. Imports are not timed."""

import json
from datetime import datetime
from pathlib import Path

from tests.benchmarks.call import timed


def price_rows(path):
    from genai_prices import Usage, calc_price

    def cost(row):
        usage = Usage(
            input_tokens=row["input_tokens"],
            cache_read_tokens=row["cached_input_tokens"],
            cache_write_tokens=row["cache_created_tokens"],
            output_tokens=row["output_tokens"],
        )
        return calc_price(
            usage, row["model"], provider_id=row["provider"], genai_request_timestamp=row["moment"]
        ).total_price

    rows = json.loads(Path(path).read_text())
    rows = [row | {"moment": datetime.fromisoformat(row["timestamp"])} for row in rows]
    cost(rows[0])  # Loads the price table.
    seconds, costs = timed(lambda: [cost(row) for row in rows])
    return {"seconds": seconds, "costs": [float(each) for each in costs]}


def lru_pass(path, capacity):
    import libcachesim

    reader = libcachesim.TraceReader(path, libcachesim.TraceType.ORACLE_GENERAL_TRACE)
    cache = libcachesim.LRU(capacity)
    seconds, (miss_ratio, _) = timed(lambda: cache.process_trace(reader))
    return {"seconds": seconds, "miss_ratio": miss_ratio}


def bake_off(path):
    """Its comparison is eight replays: four policies under two sets of assumptions."""
    from cacheeconomics import simulate, trace

    reading, loaded = timed(lambda: trace.load_jsonl(path))
    replaying, _ = timed(lambda: simulate.bake_off(loaded.requests, trace=loaded))
    shipped = simulate.simulate(loaded.requests, "as-shipped")
    reads = sum(usage.cache_read for usage in shipped.usages)
    return {"seconds": reading + replaying, "reading": reading, "reads": reads}
