"""Runs on a real Slurm, which `.ci/with-slurm COMMAND` starts for the length of a command."""

import getpass
import os
import signal
import socket
import ssl
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import xarray as xr

import snpexp

pytestmark = pytest.mark.skipif(
    "SNPEXP_TEST_SLURM" not in os.environ,
    reason="no test Slurm is running; .ci/with-slurm starts one",
)

CLUSTER = """
scheduler = "slurm"
jobs = 2
cores = 1
memory = "1GB"
walltime = "00:10:00"
driver_memory = "1GB"
"""
STUDY = """
densities = ["bimodal"]
n = [40]
replicates = 12
baselines = ["own.py:normal"]
snp.max_K = 2
"""
OWN = """
import os, time
import numpy as np

def normal(x):
    while os.path.exists("hold") and x[0] > 0:
        open("held", "w").close()
        time.sleep(0.1)
    return lambda t: np.exp(-((t - x.mean()) ** 2) / 2) / np.sqrt(2 * np.pi)
"""
SNPEXP = [sys.executable, "-m", "snpexp"]
ARGUMENTS = ["study.toml", "--cluster", "slurm.toml", "--store", "the store.zarr"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    folder = tmp_path / "Ada's $HOME (2)"
    folder.mkdir()
    monkeypatch.chdir(folder)
    for name, text in {"slurm.toml": CLUSTER, "study.toml": STUDY, "own.py": OWN}.items():
        Path(name).write_text(text)
    yield
    subprocess.run(["scancel", "--user", getpass.getuser()], check=True)
    wait_until(lambda: not jobs())


@pytest.fixture
def expected(client):
    return snpexp.run("study.toml", "expected.zarr", client=client)


def jobs():
    return subprocess.check_output(["squeue", "--noheader", "--format=%i"], text=True).split()


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.3)


def held_run():
    """A run that cannot finish until the file "hold" is gone."""
    Path("hold").touch()
    run = subprocess.Popen([*SNPEXP, "run", *ARGUMENTS], stderr=subprocess.PIPE, text=True)
    wait_until(lambda: Path("held").exists() or run.poll() is not None)
    assert run.poll() is None, run.stderr.read()
    return run


def test_cancelled_workers_are_replaced_and_fail_no_sample(expected):
    run = held_run()
    for _ in range(2):
        cancelled = jobs()
        subprocess.run(["scancel", *cancelled], check=True)
        wait_until(lambda cancelled=cancelled: not set(cancelled) & set(jobs()))
        Path("held").unlink()
        wait_until(Path("held").exists)
    Path("hold").unlink()
    assert all("/12 samples" in line for line in run.communicate(timeout=240)[1].splitlines())
    assert run.returncode == 0
    xr.testing.assert_identical(xr.open_zarr("the store.zarr").load(), expected)
    wait_until(lambda: not jobs(), 45)


def test_only_holders_of_the_key_get_in_and_an_interrupt_cancels_the_jobs():
    run = held_run()
    (keys,) = Path("snpexp-jobs").glob("keys-*")
    assert all(file.stat().st_mode & 0o077 == 0 for file in [keys, *keys.iterdir()])
    listening = [c for c in psutil.net_connections() if c.status == "LISTEN" and c.pid]
    exposed = [c for c in listening if not c.laddr.ip.startswith("127.")]
    assert run.pid in {c.pid for c in exposed}
    stranger = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # trusts the server, but has no key
    stranger.check_hostname, stranger.verify_mode = False, ssl.CERT_NONE
    for address in (("127.0.0.1", c.laddr.port) for c in exposed):
        with (
            socket.create_connection(address, timeout=20) as connection,
            pytest.raises((ssl.SSLError, ConnectionError)),
        ):
            # Dask greets whoever it lets in.
            if not stranger.wrap_socket(connection).recv(1):
                raise ConnectionError
    run.send_signal(signal.SIGTERM)
    assert run.wait(60) == 130
    assert not keys.exists()
    wait_until(lambda: not jobs(), 45)


def test_workers_that_cannot_start_stop_the_run():
    Path("slurm.toml").write_text(CLUSTER + 'job_script_prologue = ["exit 1"]')
    done = subprocess.run([*SNPEXP, "run", *ARGUMENTS], capture_output=True, text=True, timeout=240)
    assert done.returncode == 1
    assert "ended without reaching the scheduler" in done.stderr


@pytest.mark.parametrize("array", [[], ["--array", "3"]], ids=["driver", "array"])
def test_a_submitted_study_finishes_by_itself(expected, array):
    def submit():
        return subprocess.run(
            [*SNPEXP, "submit", *ARGUMENTS, *array], capture_output=True, text=True
        )

    Path("hold").touch()
    assert "Submitted job" in submit().stdout
    assert submit().returncode == 2
    Path("hold").unlink()
    wait_until(lambda: not jobs())
    xr.testing.assert_identical(xr.open_zarr("the store.zarr").load(), expected)
    assert "nothing was submitted" in submit().stdout
