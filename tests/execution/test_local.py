"""Runs on real worker processes, started as a user starts them."""

import os
import re
import signal
import socket
import ssl
import subprocess
import sys
import time
from itertools import islice

import psutil
import pytest
import xarray as xr
from distributed import Client

import snpexp

STUDY = {"densities": ["bimodal"], "n": [40], "replicates": 4, "snp": {"max_K": 3}}
OWN = """
import ctypes, os, time
import numpy as np

def normal(x):
    return lambda t: np.exp(-((t - x.mean()) ** 2) / 2) / np.sqrt(2 * np.pi)

def slow(x):
    time.sleep(0.05)
    return normal(x)

def stuck(x):
    os.close(os.open(f"{os.getpid()}.pid", os.O_CREAT))
    ctypes.PyDLL(None).sleep(600)  # which holds the GIL
"""


def start(folder, baseline, replicates, place=("--workers", "1")):
    (folder / "own.py").write_text(OWN)
    (folder / "study.toml").write_text(
        f'densities = ["bimodal"]\nn = [40]\nreplicates = {replicates}\nsnp = false\n'
        f'baselines = ["own.py:{baseline}", "scott"]'
    )
    arguments = [sys.executable, "-m", "snpexp", "run", "study.toml", *place]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(arguments, cwd=folder, start_new_session=True, **pipes)


def wait_until(condition, run=None):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        assert run is None or run.poll() is None, run.communicate()
        time.sleep(0.2)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def listening(process):
    family = [process, *process.children(recursive=True)]
    return [c.laddr for p in family for c in p.net_connections() if c.status == "LISTEN"]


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


def test_a_run_admits_no_stranger_and_ends_quietly_on_ctrl_c(tmp_path):
    run, store = start(tmp_path, "slow", 20_000), tmp_path / "results/study.zarr"
    stranger = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # trusts the server, but has no key
    stranger.check_hostname, stranger.verify_mode = False, ssl.CERT_NONE
    try:
        wait_until(lambda: store.exists() and snpexp.open_results(store).status.any(), run)
        addresses = listening(psutil.Process(run.pid))
        assert {address.ip for address in addresses} == {"127.0.0.1"}
        for address in addresses:
            with socket.create_connection(address, timeout=2) as connection, pytest.raises(OSError):
                # Dask greets whoever it lets in.
                if not stranger.wrap_socket(connection).recv(1):
                    raise ConnectionError
    finally:
        os.killpg(run.pid, signal.SIGINT)
    errors = run.communicate(timeout=120)[1]
    assert run.returncode == 130
    assert errors.splitlines()[-1].startswith("Interrupted")
    assert "Traceback" not in errors
    done = re.findall(r"([\d,]+)/20,000 samples", errors)[-1]
    assert int(done.replace(",", "")) == snpexp.open_results(store).status.sum()


def test_a_fit_that_holds_the_gil_for_ever_is_named_in_progress_and_on_ctrl_c(tmp_path):
    run, name = start(tmp_path, "stuck", 2), "own.py:stuck on bimodal, n = 40, replicate "
    try:
        assert any(f"still running: {name}" in line for line in islice(run.stderr, 15))
        family = psutil.Process(run.pid).children(recursive=True)
    finally:
        os.killpg(run.pid, signal.SIGINT)
    assert f"sets them a limit.\n    {name}" in run.stderr.read()
    assert run.wait() == 130
    assert all(map(has_ended, family))


def test_a_killed_driver_leaves_no_process_behind(tmp_path):
    run = start(tmp_path, "stuck", 2)
    try:
        wait_until(lambda: any(tmp_path.glob("*.pid")), run)
        family = psutil.Process(run.pid).children(recursive=True)
    finally:
        run.kill()
    wait_until(lambda: all(map(has_ended, family)))
    run.communicate()


@pytest.fixture
def scheduler(tmp_path):
    """A Dask scheduler and one worker, started as their manual says. Gives (process, address)."""
    dask, file = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json"
    options = ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard"]
    options += [f"--scheduler-file={file}"]
    processes = [
        subprocess.Popen([*dask, *words, *options], start_new_session=True)
        for words in (["scheduler", "--port=0"], ["worker", "--nthreads=1"])
    ]
    try:
        with Client(scheduler_file=str(file), timeout=240, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=240)
            address = client.scheduler.address
        yield processes[0], address
    finally:
        for process in processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def test_a_run_on_a_scheduler_matches_a_local_one_and_obeys_sigterm_if_that_freezes(
    tmp_path, scheduler, client
):
    process, address = scheduler
    xr.testing.assert_identical(
        snpexp.run(STUDY, scheduler=address), snpexp.run(STUDY, client=client)
    )
    run = start(tmp_path, "slow", 20_000, ("--scheduler", address))
    store = tmp_path / "results/study.zarr"
    try:
        wait_until(lambda: store.exists() and snpexp.open_results(store).status.any(), run)
        process.send_signal(signal.SIGSTOP)
        time.sleep(3)  # so that the run has a question waiting
        run.terminate()
        assert run.communicate(timeout=60)[1].splitlines()[-1].startswith("Interrupted")
    finally:
        run.kill()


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
