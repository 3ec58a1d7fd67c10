"""Several processes, and a real local Dask cluster, give the results of one process."""

import pytest
from support import ROOT, cli

TABLE = ROOT / "docs" / "examples" / "losses.csv"
CAMPAIGNS = {
    "audit": ["audit", TABLE, TABLE, TABLE, "--window", 9],
    "verify": ["verify", "--algorithm", "projected", "--cases", 6],
    "falsify": [
        "falsify",
        "--claim",
        "lemma-1",
        "--algorithm",
        "hedge",
        "--where",
        "T <= 4",
        "--cases",
        45_000,
    ],
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "local_directory": tmp_path_factory.mktemp("dask"),
    }
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as running:
        yield running


def found(*arguments):
    result = cli(*arguments, "--json")
    assert result.status == 0, result.err
    return result.json


@pytest.mark.parametrize("command", CAMPAIGNS)
def test_a_cluster_gives_the_result_of_one_process(cluster, command):
    tasks_before = cluster.scheduler.n_tasks
    assert found(*CAMPAIGNS[command], "--scheduler", cluster.scheduler_address) == found(
        *CAMPAIGNS[command], "--jobs", 1
    )
    assert cluster.scheduler.n_tasks > tasks_before


def test_two_processes_audit_as_one_does():
    assert found(*CAMPAIGNS["audit"], "--jobs", 2) == found(*CAMPAIGNS["audit"], "--jobs", 1)
