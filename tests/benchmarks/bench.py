"""Making inputs and timing processes.

All work happens in child processes. This one stays small, since a child's peak memory starts
from its parent's.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from time import perf_counter
from typing import Any, NamedTuple

from tests.benchmarks.peers import Peers

ROOT = Path(__file__).parents[2]
CACHEWORTH = Path(sys.executable).with_name("cacheworth")
MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


class BenchmarkError(Exception):
    """A process failed, or two results that should agree do not."""


class Run(NamedTuple):
    seconds: float
    peak_bytes: int
    """Of the largest process."""
    output: Any
    warnings: str

    @property
    def json(self):
        return json.loads(self.output)


class Input(NamedTuple):
    path: str
    totals: dict


@dataclass
class Bench:
    scale: float
    repeat: int
    inputs: Path
    scratch: Path
    peers: Peers

    def scaled(self, size, least=1):
        return max(round(size * self.scale), least)

    def input(self, generator, suffix="", **arguments):
        """What `generator` writes for these arguments; made once, and kept with its totals."""
        key = hashlib.sha256(json.dumps(arguments, sort_keys=True).encode()).hexdigest()[:8]
        path = self.inputs / f"{generator.partition('.')[2]}-{key}{suffix}"
        totals = path.with_name(f"{path.name}.totals")
        if not totals.exists():
            shutil.rmtree(path, ignore_errors=True)
            totals.write_text(json.dumps(self.call(generator, path=str(path), **arguments).output))
        return Input(str(path), json.loads(totals.read_text()))

    def run(self, *command, **variables):
        """Time a whole process. Its home is an empty folder, so it finds no logs or settings."""
        home = self.scratch / "home"
        home.mkdir(exist_ok=True)
        kept = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
        # An install has its bytecode, even where this environment forbids writing any.
        bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": self.inputs / "bytecode"}
        environment = kept | bytecode | {"HOME": home} | variables
        with TemporaryFile("w+") as out, TemporaryFile("w+") as err:
            began = perf_counter()
            child = subprocess.Popen(command, stdout=out, stderr=err, env=environment, cwd=ROOT)
            _, status, usage = os.wait4(child.pid, 0)
            seconds = perf_counter() - began
            child.returncode = os.waitstatus_to_exitcode(status)
            out.seek(0)
            err.seek(0)
            if child.returncode:
                raise BenchmarkError(f"{' '.join(map(str, command))} failed:\n{err.read()}")
            return Run(seconds, usage.ru_maxrss * MAXRSS_UNIT, out.read(), err.read())

    def cacheworth(self, *arguments, **variables):
        return self.run(CACHEWORTH, *arguments, **variables)

    def call(self, function, **arguments):
        """Run `module.function` of this package; the `seconds` that it returns are its time."""
        python = self.peers.python if function.startswith("theirs.") else sys.executable
        run = self.run(python, "-m", f"{__package__}.call", function, json.dumps(arguments))
        result = run.json
        seconds = result.get("seconds", run.seconds) if isinstance(result, dict) else run.seconds
        return run._replace(seconds=seconds, output=result)

    def race(self, *jobs):
        """Each job's quickest run. They take turns, so that a busy spell slows all alike."""
        rounds = [[job() for job in jobs] for _ in range(self.repeat)]
        return [min(runs, key=lambda run: run.seconds) for runs in zip(*rounds, strict=True)]


def agree(what, ours, expected):
    if ours != expected:
        raise BenchmarkError(f"{what}: we give {ours}, against {expected}")


def agree_with_input(found, given):
    """Check a run's rounds and input tokens against what the generator wrote."""
    found = found | found.get("totals", {})
    for name in ("rounds", "input_tokens"):
        agree(f"{name} of {given.path}", found[name], given.totals[name])
