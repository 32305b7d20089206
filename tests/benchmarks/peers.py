"""The competing tools, at pinned versions, in a folder of their own."""

import json
import subprocess
import sys
from functools import cached_property
from importlib.metadata import distributions

PYTHON_PEERS = {
    "cacheeconomics": "0.2.1",
    "genai-prices": "0.4.2",
    "kvcache-simulator": "0.1.3",
    "libcachesim": "0.3.5",
}
CCUSAGE = "20.0.24"


class Peers:
    """Each is installed when first asked for, unless the folder has that version."""

    def __init__(self, folder):
        self.folder = folder

    @cached_property
    def python(self):
        environment = self.folder / "v"
        python = environment / "bin" / "python"
        places = [str(path) for path in environment.glob("lib/*/site-packages")]
        found = {each.name.replace("_", "-"): each.version for each in distributions(path=places)}
        if not PYTHON_PEERS.items() <= found.items():
            _install(sys.executable, "-m", "venv", environment)
            _install(python, "-m", "pip", "install", *map("==".join, PYTHON_PEERS.items()))
        return python

    @property
    def kvcache_simulator(self):
        return self.python.with_name("kvcache-simulator")

    @cached_property
    def ccusage(self):
        """The native binary, without the Node.js script that would start it."""
        modules = self.folder / "node_modules"
        manifest = modules / "ccusage" / "package.json"
        if not manifest.exists() or json.loads(manifest.read_text())["version"] != CCUSAGE:
            _install("npm", "install", "--prefix", self.folder, f"ccusage@{CCUSAGE}")
        binary = next(modules.glob("@ccusage/*/bin/ccusage"))
        binary.chmod(0o755)  # npm leaves that to the script.
        return binary


def _install(*command):
    subprocess.run(command, check=True, stdout=sys.stderr)
