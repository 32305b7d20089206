"""Time cacheworth beside its peers, and print a Markdown table.

Exits with 1 if a run fails or two results disagree; a missed target only shows in the table.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks import against_peers, growth, overheads
from tests.benchmarks.bench import Bench, BenchmarkError
from tests.benchmarks.peers import Peers
from tests.benchmarks.results import HEADER, Row, hardware

BENCHMARKS = {
    benchmark.__name__.replace("_", "-"): benchmark
    for benchmark in (
        against_peers.claude_code,
        against_peers.pricing,
        against_peers.mooncake,
        against_peers.further_policy,
        against_peers.segments,
        overheads.bodies,
        overheads.analyses,
        overheads.start_up,
        overheads.first_run,
        growth.ten_million,
        growth.conversation,
        growth.fan_out,
        growth.small_files,
        growth.readers,
    )
}


def parse_arguments():
    parser = argparse.ArgumentParser(
        "python -m tests.benchmarks",
        description=__doc__,
        epilog="\n".join(f"{name:16}{each.__doc__}" for name, each in BENCHMARKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="the benchmarks to run (default: all)")
    add("--scale", type=float, default=1, metavar="F", help="multiply input sizes by this")
    add("--peers", type=Path, metavar="DIR", help="install the peers here, or find them here")
    add("--inputs", type=Path, metavar="DIR", help="keep generated inputs here between runs")
    add("--repeat", type=int, default=3, metavar="N", help="take the quickest of N runs")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no benchmark {min(unknown)}; there are {', '.join(BENCHMARKS)}")
    if options.scale <= 0 or options.repeat < 1:
        parser.error("--scale and --repeat must be positive")
    return options


def run(bench, names):
    """Print each row as it is measured. Returns whether every benchmark ran and agreed."""
    print(f"{hardware()}; scale {bench.scale:g}, quickest of {bench.repeat}\n\n{HEADER}")
    overheads.warm_up(bench)
    succeeded = True
    for name in names:
        try:
            for row in BENCHMARKS[name](bench):
                print(row, flush=True)
        except BenchmarkError as error:
            print(Row(name, "**failed**"), flush=True)
            print(error, file=sys.stderr)
            succeeded = False
    return succeeded


def main():
    options = parse_arguments()
    with TemporaryDirectory(prefix="cacheworth-benchmarks-") as temporary:
        scratch = Path(temporary)
        inputs = (options.inputs or scratch / "inputs").resolve()
        inputs.mkdir(parents=True, exist_ok=True)
        peers = Peers((options.peers or scratch / "peers").resolve())
        bench = Bench(options.scale, options.repeat, inputs, scratch, peers)
        sys.exit(0 if run(bench, options.names or BENCHMARKS) else 1)


if __name__ == "__main__":
    main()
