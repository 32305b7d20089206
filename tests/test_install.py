"""The built wheel works away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_the_prices_and_samples(tmp_path):
    if not (uv := shutil.which("uv")):
        pytest.skip("uv, which builds the wheel, is not installed")
    subprocess.run([uv, "build", "--quiet", "--wheel", "-o", tmp_path], cwd=ROOT, check=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    script = (
        "import cacheworth, cacheworth_data, cacheworth_pricing, json;"
        "homes = [m.__file__ for m in (cacheworth, cacheworth_data, cacheworth_pricing)];"
        "print(json.dumps([homes, cacheworth.compare('sample:support-chat').verdict]))"
    )
    environment = os.environ | {"PYTHONPATH": str(site)}
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        check=True,
    )
    homes, verdict = json.loads(done.stdout)
    assert all(Path(home).is_relative_to(site) for home in homes)
    assert verdict.startswith("Turn on caching")
