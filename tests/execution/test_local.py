"""Runs on real worker processes, started as a user starts them."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import xarray as xr

import snpexp
from snpexp.store import failures
from snpexp.study import stored_sample

STUDY = {"densities": ["bimodal"], "n": [40], "replicates": 4, "snp": {"max_K": 3}}
DEADLY = """
import os, time
import numpy as np

def normal(x):
    return lambda t: np.exp(-((t - x.mean()) ** 2) / 2) / np.sqrt(2 * np.pi)

def deadly(x):
    if x[0] == float(os.environ["DEADLY"]):
        os._exit(3)
    return normal(x)

def slow(x):
    time.sleep(0.05)
    return normal(x)
"""


def start(folder, baseline, replicates, **options):
    (folder / "own.py").write_text(DEADLY)
    (folder / "study.toml").write_text(
        f'densities = ["bimodal"]\nn = [40]\nreplicates = {replicates}\nsnp = false\n'
        f'baselines = ["own.py:{baseline}", "scott"]'
    )
    arguments = [sys.executable, "-m", "snpexp", "run", "study.toml", "--workers", "1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(arguments, cwd=folder, start_new_session=True, **pipes, **options)


def test_a_script_needs_no_main_guard_and_two_workers_give_the_same_bits(tmp_path, client):
    expected = snpexp.run(STUDY, client=client)
    script = f"import snpexp\nprint('once')\nsnpexp.run({STUDY}, 's.zarr', workers=2)"
    (tmp_path / "script.py").write_text(script)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "once\n"
    assert all("/4 samples" in line for line in done.stderr.splitlines())
    xr.testing.assert_identical(xr.open_zarr(tmp_path / "s.zarr").load(), expected)


def test_a_sample_that_kills_its_worker_fails_alone(tmp_path, client):
    first = stored_sample(snpexp.run(STUDY, client=client), "bimodal", 40, 3)[0]
    run = start(tmp_path, "deadly", 8, env=os.environ | {"DEADLY": str(float(first))})
    assert "Samples with a failure: 1." in run.communicate(timeout=200)[1]
    assert run.returncode == 1
    cube = snpexp.open_results(tmp_path / "results/study.zarr").squeeze()
    assert cube.status.values.tolist() == [1, 1, 1, 3, 1, 1, 1, 1]
    assert np.argwhere(cube.baseline_mse.isnull().values).tolist() == [[3, 0]]
    assert "exited with status 3" in failures(tmp_path / "results/study.zarr")[0].message


def test_a_run_listens_on_loopback_only_and_ends_quietly_on_ctrl_c(tmp_path):
    run, store = start(tmp_path, "slow", 2000), tmp_path / "results/study.zarr"
    try:
        while not (store.exists() and snpexp.open_results(store).status.any()):
            assert run.poll() is None
            time.sleep(0.5)
        family = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
        sockets = [c for p in family for c in p.net_connections() if c.status == "LISTEN"]
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
    finally:
        os.killpg(run.pid, signal.SIGINT)
    *progress, last = run.communicate(timeout=60)[1].splitlines()
    assert run.returncode == 130
    assert last.startswith("Interrupted")
    assert all("/2,000 samples" in line for line in progress)
    assert int(progress[-1].partition("/")[0]) == snpexp.open_results(store).status.sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "workers must be a whole number"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "only one of workers and scheduler"),
        ({"tasks": "fits"}, 'Did you mean "fit"?'),
        ({"recompute": "bimodel"}, 'Did you mean "bimodal"?'),
    ],
)
def test_bad_options_are_refused(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        snpexp.run(STUDY, tmp_path / "s.zarr", **options)
    assert not (tmp_path / "s.zarr").exists()
