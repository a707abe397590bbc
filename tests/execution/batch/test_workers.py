"""A driver's worker jobs, with stand-ins for Slurm's commands."""

import time
from pathlib import Path

import pytest

from snpexp.execution.batch import workers
from snpexp.execution.batch.node import UNREACHABLE
from snpexp.execution.batch.settings import ClusterFile
from snpexp.execution.clusters import Fault

SETTINGS = {"scheduler": "slurm", "jobs": 2, "cores": 1, "memory": "1GB", "walltime": "1h"}


@pytest.fixture
def start(mock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(workers, "SOONEST_POLL", 0.05)
    monkeypatch.setattr(workers, "TICK", 0.05)
    mock.numbering_sbatch()
    settings = ClusterFile.check(SETTINGS | {"interface": loopback()})
    return lambda: workers.job_cluster(settings, Path("store"))


def loopback():
    interfaces = workers.psutil.net_if_addrs().items()
    return next(name for name, found in interfaces if "127.0.0.1" in (a.address for a in found))


def poll_until(cluster, condition=lambda: False):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        cluster.poll()
        time.sleep(0.02)


def test_the_queues_reason_is_shown_and_a_failed_query_replaces_no_job(start, mock):
    mock.answer("squeue", "1|PENDING|Priority\n2|PENDING|Priority\n")
    with start() as cluster:
        poll_until(cluster, lambda: cluster.waiting_reason() == "jobs: 2 pending: Priority")
        mock.answer("squeue", error="Socket timed out", status=1)
        poll_until(cluster, lambda: cluster.waiting_reason() == "squeue failed: Socket timed out")
    assert len(mock.calls("sbatch")) == 2
    assert mock.calls("scancel") == ["1 2"]


def test_a_hopeless_wait_ends(start, mock):
    mock.answer("squeue", "1|PENDING|PartitionTimeLimit\n2|PENDING|PartitionTimeLimit\n")
    with pytest.raises(Fault, match=r"never start \(2 pending: PartitionTimeLimit"), start() as c:
        poll_until(c)
    assert mock.calls("scancel") == ["1 2"]


def test_jobs_that_keep_ending_stop_the_run_and_all_are_cancelled(start, mock):
    with pytest.raises(Fault, match="6 worker jobs in a row ended"), start() as cluster:
        poll_until(cluster)
    assert mock.calls("scancel") == ["1 2 3 4 5 6"]


def test_jobs_that_cannot_reach_the_driver_name_the_way_out(start, mock):
    mock.numbering_sbatch(then=f"cd keys-* && touch job$n{UNREACHABLE}")
    with pytest.raises(Fault, match=r"cannot reach the driver.*interface.*--array"), start() as c:
        poll_until(c)


def test_a_silent_queue_does_not_hold_up_the_end(start, mock, tmp_path):
    mock.script("squeue", f"while [ ! -e {tmp_path}/ended ]; do sleep 0.1; done")
    with start() as cluster:
        poll_until(cluster, lambda: mock.calls("squeue"))
    assert cluster.waiting_reason() == ""  # the query has not yet timed out
    Path("ended").touch()
