"""Run one function of this package in a process of its own: JSON arguments in, JSON result out.

It runs under the peers' Python too, so it needs only the standard library.
"""

import json
import sys
from importlib import import_module
from time import perf_counter


def timed(work):
    """The seconds that `work` takes, and its result."""
    began = perf_counter()
    result = work()
    return perf_counter() - began, result


if __name__ == "__main__":
    module, function = sys.argv[1].split(".")
    arguments = json.loads(sys.argv[2])
    print(json.dumps(getattr(import_module(f"{__package__}.{module}"), function)(**arguments)))
