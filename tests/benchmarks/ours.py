"""Our side of the benchmarks that leave out start-up. Each returns its `seconds` and results."""

from pathlib import Path

import msgspec
import pandas as pd

import cacheworth as cw
from cacheworth.engine.compiled import INTERPRETED_ROWS, Kernel
from cacheworth.readers.formats import FORMATS
from tests.benchmarks.call import timed

# Small inputs take the compiled path too, so that two sizes time the same code.
Kernel.rows_seen = INTERPRETED_ROWS


def warm(work):
    """Time a second run, once the first has loaded modules and kernels."""
    work()
    return timed(work)


def counted(seconds, ledger):
    tokens = int(ledger.totals()["input_tokens"])
    return {"seconds": seconds, "rounds": len(ledger), "input_tokens": tokens}


def price_frame(table, shown):
    def work():
        ledger = cw.ledger(cw.read(frame))
        ledger.totals()
        return ledger

    frame = pd.read_parquet(table)
    seconds, ledger = warm(work)
    return counted(seconds, ledger) | {"costs": ledger.frame["total_cost"].head(shown).tolist()}


def further_policy(path, model, policies):
    """What `compare` takes for each policy after the first, ranges included."""
    trace = cw.read(path, model=model)
    one, _ = warm(lambda: cw.compare(trace, policies[:1]))
    several, _ = timed(lambda: cw.compare(trace, policies))
    return {"seconds": (several - one) / (len(policies) - 1)}


def reads(path, policy, model=None, first=0):
    """The tokens that a policy reads from cache, from one round on."""
    read = cw.simulate(path, policy, model=model).frame["cached_input_tokens"]
    return int(read[first:].sum())


def rank(path, policies):
    def work():
        reading, trace = timed(lambda: cw.read(path))
        return reading, len(cw.compare(trace, policies).scenarios)

    seconds, (reading, ranked) = warm(work)
    return {"seconds": seconds, "reading": reading, "ranked": ranked}


def replay(path, policy):
    return counted(*warm(lambda: cw.simulate(path, policy)))


def price(path):
    return counted(*warm(lambda: cw.ledger(path)))


def read(path, format):
    seconds, trace = warm(lambda: cw.read(path, format=format, strict=True))
    tokens = int(trace.column("input_tokens").sum())
    return {"seconds": seconds, "rounds": len(trace), "input_tokens": tokens}


def formats():
    return FORMATS


def fan_out(models, width):
    seconds, _ = warm(lambda: [cw.fanout(model, 10_000, width) for model in models])
    return {"seconds": seconds}


def decode_lines(path):
    def work():
        with Path(path).open("rb", buffering=2**20) as lines:
            return sum(1 for _ in map(msgspec.json.Decoder().decode, lines))

    seconds, rounds = warm(work)
    return {"seconds": seconds, "rounds": rounds}


def analyse(path, job, output):
    """One analysis or output of a trace that has been read."""
    trace = cw.read(path)

    def work():
        if job == "report":
            cw.compare(trace).report(f"{output}.html")
        elif job.startswith("."):
            cw.ledger(trace).write(output + job)
        else:
            getattr(cw, job)(trace).summary()

    return {"seconds": warm(work)[0]}
