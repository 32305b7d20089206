"""Work that has no peer, against the least that it could take."""

import shutil
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from tests.benchmarks.bench import agree, agree_with_input
from tests.benchmarks.results import Row, duration, within

ANALYSES = {
    "explain": ("`explain`", 3),
    "optimize": ("`optimize`", 10),
    "validate": ("`validate`", 3),
    "report": ("`compare` with its report", 3),
    ".csv": ("`ledger` to CSV", 3),
    ".jsonl": ("`ledger` to JSON Lines", 3),
    ".parquet": ("`ledger` to Parquet", 3),
}
ANNOUNCEMENT = "Compiling"
COMPILING_SECONDS = 10


def bodies(bench):
    """From a file of request bodies to a simulated ledger, without start-up."""
    log = bench.input("inputs.request_bodies", ".jsonl", rounds=bench.scaled(5000, 20))
    ours, floor = bench.race(
        lambda: bench.call("ours.replay", path=log.path, policy="as-recorded"),
        lambda: bench.call("ours.decode_lines", path=log.path),
    )
    agree_with_input(ours.output, log)
    work = f"`simulate` on {Path(log.path).stat().st_size / 1e6:,.0f} MB of request bodies"
    yield within(work, ours.seconds, "msgspec", floor.seconds, times=3)


def analyses(bench):
    """On a trace already read, without start-up."""
    rounds = bench.scaled(100_000, 1000)
    table = bench.input("tables.usage_table", ".parquet", rounds=rounds)
    analyse = partial(bench.call, "ours.analyse", path=table.path, output=f"{bench.scratch}/out")
    compare, *runs = bench.race(*(partial(analyse, job=job) for job in ("compare", *ANALYSES)))
    for (name, times), run in zip(ANALYSES.values(), runs, strict=True):
        work = f"{name} on {rounds:,} rounds"
        yield within(work, run.seconds, "`compare`", compare.seconds, times=times)


def start_up(bench):
    """Whole processes."""
    pandas, usage, sample = bench.race(
        lambda: bench.run(sys.executable, "-c", "import pandas"),
        lambda: bench.cacheworth("--help"),
        lambda: bench.cacheworth("compare", "sample:claude-code"),
    )
    yield within("`--help`", usage.seconds, "`import pandas`", pandas.seconds, times=0.5)
    yield within(
        "`compare` on a sample", sample.seconds, "`import pandas`", pandas.seconds, times=3
    )


def first_run(bench):
    """What a first `compare` takes beyond the second, on input that needs every kind of cache."""
    command = partial(bench.cacheworth, *_compiling_command(bench))
    cache = bench.scratch / "numba"
    yield _compiling("an empty cache", partial(command, NUMBA_CACHE_DIR=cache))

    install = _read_only_install(bench.scratch / "install")
    bench.run(sys.executable, "-m", "compileall", "-q", install)
    command = partial(command, PYTHONPATH=install)
    yield _compiling("a read-only install", partial(command, HOME=bench.scratch / "new-home"))

    nowhere = bench.scratch / "no-home"
    nowhere.touch()
    homeless = command(HOME=nowhere)
    agree("results with no cache", homeless.json, bench.cacheworth(*_compiling_command(bench)).json)
    work = "Every run from a read-only install with no writable home, whole process"
    yield Row(work, duration(homeless.seconds), target="works", met=True)


def warm_up(bench):
    """Compile kernels and bytecode, so that no other benchmark times that."""
    bench.cacheworth(*_compiling_command(bench))
    bench.cacheworth("ledger", "sample:claude-code", "-o", bench.scratch / "ledger.parquet")
    bench.cacheworth("--help")


def _compiling_command(bench):
    counts = bench.input("tables.usage_table", ".parquet", rounds=12_000)
    blocks = bench.input("inputs.segment_trace", ".jsonl", rounds=12_000)
    return "compare", counts.path, blocks.path, "--json"


def _compiling(setting, command):
    first, second = command(), command()
    agree("results of the first and second run", first.json, second.json)
    seconds = first.seconds - second.seconds
    said = [run.warnings.count(ANNOUNCEMENT) for run in (first, second)]
    return Row(
        f"Compiling on the first run, with {setting}",
        f"{duration(seconds)}; announcements: {said[0]}, then {said[1]}",
        target=f"under {COMPILING_SECONDS} s, announced, once",
        met=seconds < COMPILING_SECONDS and said == [1, 0],
    )


def _read_only_install(folder):
    """A copy that not even root can cache in: each `__pycache__` is a file."""
    source = Path(find_spec("cacheworth").origin).parent
    shutil.copytree(source, folder / source.name, ignore=shutil.ignore_patterns("__pycache__"))
    for package in list(folder.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    return folder
