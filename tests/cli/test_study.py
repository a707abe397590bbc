import re
import time
from contextlib import nullcontext
from pathlib import Path

import pytest
import zarr

from snpexp.execution import driver, plan
from snpexp.execution.clusters import Cluster

STUDY = """
densities = ["gaussian"]
n = [30]
replicates = 3
baselines = ["scott", "own.py:broken"]
snp = { max_K = 2 }
"""
STORE = "results/study.zarr"
CELL = ("--density", "gaussian", "--n", "30", "--replicate", "1")


@pytest.fixture
def run(command, client, monkeypatch):
    monkeypatch.setattr(driver, "local_cluster", lambda _: nullcontext(Cluster(client)))
    Path("study.toml").write_text(STUDY)
    Path("own.py").write_text("def broken(x):\n    raise KeyError('not yet')")
    return command("run", "study.toml")


def test_failures_give_status_1_and_their_messages(run, command):
    assert run.returncode == 1
    assert "cvh_bic" in run.stdout
    status = command("status", STORE).stdout
    assert "3 done, 0 pending, 0 failed" in status
    assert "own.py:broken: failed in 3 samples" in status
    assert "KeyError: 'not yet'" in status


def test_replay_notices_a_stored_number_that_is_not_the_computed_one(run, command):
    for only in ((), ("--K", "1"), ("--fold", "4"), ("--experiment", "study.toml")):
        assert command("replay", STORE, *CELL, *only).returncode == 0
    zarr.open_array(f"{STORE}/fold_m2")[0, 0, 1, 2, 4] *= 1.001
    assert command("replay", STORE, *CELL, "--K", "2", "--fold", "4").returncode == 1
    assert command("replay", STORE, *CELL, "--K", "1").returncode == 0
    for wrong in (("--K", "3"), ("--fold", "10"), ("--n", "31"), ("--replicate", "3")):
        assert command("replay", STORE, *CELL, *wrong).returncode == 2


def test_plan_counts_only_what_the_store_lacks(run, command, monkeypatch):
    monkeypatch.setattr(plan, "PILOT_SECONDS", 0)
    Path("study.toml").write_text(STUDY.replace("replicates = 3", "replicates = 13"))
    assert "10 samples, 330 SNP fits, 20 baseline fits" in command("plan", "study.toml").stdout
    assert "13 samples, 429 SNP" in command("plan", "study.toml", "--store", "new.zarr").stdout
    assert not Path("new.zarr").exists()


def test_plan_scales_its_pilot_to_the_whole_study(command, monkeypatch):
    def compute(self, piece):
        clock[0] += 36

    clock = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(plan.Sample, "compute", compute)
    Path("study.toml").write_text('densities = ["sv"]\nn = [50, 60]\nreplicates = 100')
    assert re.search(r"Time: +22 core-hours", command("plan", "study.toml").stdout)


@pytest.mark.parametrize(
    "arguments", [("status", "none.zarr"), ("run", "none.toml"), ("status", ".")]
)
def test_a_wrong_path_is_bad_input(command, arguments):
    done = command(*arguments)
    assert done.returncode == 2
    assert arguments[1] in done.stderr
