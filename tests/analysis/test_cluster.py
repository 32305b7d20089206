"""A local Dask cluster gives what one process gives."""

import json
import os
import signal
from decimal import Decimal

import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import cacheworth as cw
from cacheworth.analysis.cluster import cluster as module
from cacheworth.cli import main
from tests.gateway import gateway_log

SHARED_KEYS = ("rounds", "totals", "known", "unknown_rounds", "unknown_reasons", "groups")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as local, Client(local, set_as_default=False) as made:
        yield made


@pytest.fixture
def cluster(client, monkeypatch):
    monkeypatch.setattr(module, "PART_BYTES", 50_000)
    return cw.Cluster(client)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """Six exports that overlap, so that conversations and copies of calls span files."""
    folder, frame = tmp_path_factory.mktemp("logs"), gateway_log(3000)
    for number in range(6):
        frame[500 * number : 500 * number + 550].to_parquet(folder / f"{number}.parquet")
    (folder / "_SUCCESS").touch()
    return folder


def figures(summary):
    return {key: summary.get(key) for key in SHARED_KEYS}


def test_ledger_counts_each_call_once(cluster, logs):
    summary = cluster.ledger(logs, by=["model", "week"]).summary()
    assert summary["rounds"] == 3000
    assert figures(summary) == figures(cw.ledger(logs).summary(by=["model", "week"]))
    assert [skip["reason"] for skip in summary["skipped"]] == ["empty"]


@pytest.mark.parametrize("policy", ["1h", "5m,ping:4m:30m", "claude-haiku-4-5=1h"])
def test_simulate_writes_the_same_rounds(cluster, logs, tmp_path, policy):
    whole = cw.simulate(logs, policy)
    result = cluster.simulate(logs, policy, by="model", output=tmp_path / "out")
    assert figures(result.summary()) == figures(whole.summary(by="model"))
    files = sorted((tmp_path / "out").iterdir())
    assert len(files) > 1
    assert cw.Ledger.concat([cw.Ledger.load(file) for file in files]).totals() == whole.totals()
    assert len(pd.read_parquet(tmp_path / "out")) == len(whole)


def test_compare_gives_the_same_costs_and_ranges(cluster, logs):
    policies = ["as-recorded", "5m", "1h", "none"]
    ours, whole = cluster.compare(logs, policies), cw.compare(logs, policies)
    for row, expected in zip(ours.scenarios, whole.scenarios, strict=True):
        assert (row.policy, row.total_cost) == (expected.policy, expected.total_cost)
        assert row.saving_low == pytest.approx(expected.saving_low, abs=Decimal("1e-6"))
        assert row.saving_high == pytest.approx(expected.saving_high, abs=Decimal("1e-6"))
    assert ours.left_out_share == pytest.approx(whole.left_out_share)
    assert ours.frame["policy"].tolist() == whole.frame["policy"].tolist()
    assert "Left out for want of a price" in str(ours)


class DiesOnce(WorkerPlugin):
    """Kills the first worker to start a replay, with the pieces that it holds."""

    def __init__(self, flag):
        self.flag = flag

    def transition(self, key, start, finish, **_):
        if finish == "executing" and "on_part" in str(key) and not self.flag.exists():
            self.flag.touch()
            os.kill(os.getpid(), signal.SIGKILL)


def test_a_killed_worker_changes_nothing(client, cluster, logs, tmp_path):
    client.wait_for_workers(2)
    before = set(client.run(os.getpid).values())
    client.register_plugin(DiesOnce(tmp_path / "killed"), name="dies")
    result = cluster.simulate(logs, "1h", output=tmp_path / "out")
    client.wait_for_workers(2)
    client.unregister_worker_plugin("dies")
    assert before - set(client.run(os.getpid).values())
    assert result.totals == cw.simulate(logs, "1h").totals()
    assert len(pd.read_parquet(tmp_path / "out")) == 3000


def test_folders_named_for_a_column_supply_it(cluster, tmp_path):
    frame = gateway_log(600)
    frame.to_parquet(tmp_path / "logs", partition_cols=["model", "scope"])
    assert cluster.ledger(tmp_path / "logs").totals == cw.ledger(frame).totals()
    assert set(cw.read(tmp_path / "logs").frame["scope"]) == set(cw.read(frame).frame["scope"])


@pytest.mark.parametrize(
    ("policy", "message"),
    [("explicit:10m", "cannot be divided"), ("nobody=1h", "no agent or model is called")],
)
def test_a_refusal_leaves_no_output(cluster, logs, tmp_path, policy, message):
    with pytest.raises(cw.InputError, match=message):
        cluster.simulate(logs, policy, output=tmp_path / "out")
    assert list(tmp_path.iterdir()) == []


def test_empty_input_and_an_existing_folder_are_refused(cluster, logs, tmp_path):
    with pytest.raises(cw.InputError, match="no model calls"):
        cluster.ledger(tmp_path)
    with pytest.raises(cw.InputError, match="already exists"):
        cluster.ledger(logs, output=tmp_path)


def test_the_command_line(client, logs, capsys):
    address = client.scheduler.address
    with pytest.raises(SystemExit) as ended:
        main(["simulate", str(logs), "--policy=1h", "--scheduler", address, "--json"])
    assert ended.value.code == 0
    assert figures(json.loads(capsys.readouterr().out)) == figures(
        cw.simulate(logs, "1h").summary()
    )
