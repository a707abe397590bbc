"""Fits that crash, hang, freeze or start processes of their own, on real compute processes."""

import os
import signal

import numpy as np
import psutil
import pytest
import xarray as xr

import snpexp
from snpexp.execution import inflight, worker
from snpexp.execution.processes import POOL
from snpexp.store import failures
from snpexp.study import stored_sample

OWN = """
import concurrent.futures, ctypes, multiprocessing, os, pathlib, random, signal, time
import numpy as np

HERE = pathlib.Path(__file__).parent

def normal(x):
    with open(HERE / "pids", "a") as pids:
        print(os.getpid(), file=pids)
    return lambda t: np.exp(-((t - x.mean()) ** 2) / 2) / np.sqrt(2 * np.pi)

def is_marked(x):
    return repr(float(x[0])) in (HERE / "marked").read_text().split()

def first_time():
    try:
        (HERE / "once").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True

def deadly(x):
    if is_marked(x):
        os._exit(3)
    return normal(x)

def endless(x):
    if is_marked(x):
        ctypes.PyDLL(None).sleep(600)  # which holds the GIL
    return normal(x)

def killed_once(x):
    if is_marked(x) and first_time():
        os.kill(os.getppid(), signal.SIGKILL)
        os.kill(os.getpid(), signal.SIGKILL)
    return normal(x)

def frozen_once(x):
    if is_marked(x) and first_time():
        os.kill(os.getpid(), signal.SIGSTOP)
    return normal(x)

def busy(x):
    start = time.monotonic()
    while time.monotonic() < start + 8:
        sum(range(100_000))
        time.sleep(0.02)
    return normal(x)

def noisy(x):
    return normal(x + random.random())

def square(number):
    return number**2

def parallel(x):
    import joblib

    found = []
    for method in ("fork", "spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            found.append(pool.apply(square, [-1]))
    with concurrent.futures.ProcessPoolExecutor(1) as executor:
        found.append(executor.submit(square, -1).result())
    pids = joblib.Parallel(2)([joblib.delayed(os.getpid)()])
    assert found == [1] * 4 and pids != [os.getpid()]
    assert os.environ["VECLIB_MAXIMUM_THREADS"] == os.environ["OMP_NUM_THREADS"] == "1"
    return normal(x)

def slow_to_compile(x):
    from numba.core.compiler_lock import global_compiler_lock

    with global_compiler_lock:
        time.sleep(5)
    return normal(x)
"""
STUDY = {"densities": ["bimodal"], "n": [40], "replicates": 30, "snp": False}
MARKED = [3, 20]


@pytest.fixture(scope="module", autouse=True)
def one_fork_server():
    with POOL.held():
        yield


@pytest.fixture
def run(tmp_path, client):
    """Run a baseline of OWN beside a built-in one. The samples MARKED are the bad ones."""

    def run(name, store="s.zarr", **options):
        baselines = [{"name": f"{tmp_path / 'own.py'}:{name}", "label": "own"}, "scott"]
        return snpexp.run(STUDY, tmp_path / store, baselines=baselines, **options)

    (tmp_path / "own.py").write_text(OWN)
    run.expected = run("normal", "expected.zarr", client=client)
    firsts = [float(stored_sample(run.expected, "bimodal", 40, r)[0]) for r in MARKED]
    (tmp_path / "marked").write_text(" ".join(map(repr, firsts)))
    (tmp_path / "pids").unlink()
    return run


def assert_only_the_marked_failed(cube, expected):
    missing = cube.baseline_mse.squeeze().transpose("replicate", "baseline").isnull()
    assert np.argwhere(missing.values).tolist() == [[replicate, 0] for replicate in MARKED]
    xr.testing.assert_equal(cube.baseline_mse.fillna(expected.baseline_mse), expected.baseline_mse)


def test_a_fit_that_kills_its_process_fails_alone(run, tmp_path):
    assert_only_the_marked_failed(run("deadly", workers=2), run.expected)
    found = failures(tmp_path / "s.zarr")
    assert {failure.status.name for failure in found} == {"CRASHED"}
    assert all("exited with status 3" in failure.message for failure in found)


@pytest.mark.parametrize("place", ["workers", "client"])
def test_an_endless_fit_times_out_and_the_study_goes_on(run, tmp_path, client, place):
    cube = run("endless", timeout=3, **{place: {"workers": 2, "client": client}[place]})
    assert_only_the_marked_failed(cube, run.expected)
    for failure in failures(tmp_path / "s.zarr"):
        assert failure.status.name == "FAILED"
        assert failure.message.endswith("timed out after 3 s")
        assert "in endless" in failure.message
    assert len(set((tmp_path / "pids").read_text().split())) <= 2 + len(MARKED)


def test_compiling_does_not_count_towards_a_timeout(run):
    assert (run("slow_to_compile", workers=1, timeout=3, replicates=1).status == 1).all()


def test_a_kill_from_outside_fails_no_fit(run):
    cube = run("killed_once", workers=2)
    xr.testing.assert_identical(cube.baseline_mse, run.expected.baseline_mse)


def test_a_frozen_process_does_not_hold_the_last_samples(run, monkeypatch):
    monkeypatch.setattr(inflight, "LONG_SILENCE", 1)
    cube = run("frozen_once", workers=2)
    xr.testing.assert_identical(cube.baseline_mse, run.expected.baseline_mse)


def test_a_long_fit_that_is_computing_is_not_copied(run, monkeypatch):
    monkeypatch.setattr(inflight, "LONG_SILENCE", 4)
    monkeypatch.setattr(worker, "TELL_EVERY", 0.5)
    attempts, submit = [], inflight.InFlightTasks.submit
    monkeypatch.setattr(
        inflight.InFlightTasks,
        "submit",
        lambda self, work, **place: (attempts.append(work), submit(self, work, **place)),
    )
    POOL.put_back(POOL.take())  # so that the fork server is ready
    run("busy", workers=3, replicates=1)
    assert len(attempts) == len(set(attempts))


def test_a_fit_may_start_processes_in_every_way(run, tmp_path):
    cube = run("parallel", workers=1, replicates=1)
    assert [failure.message for failure in failures(tmp_path / "s.zarr")] == []
    assert cube.baseline_mse.notnull().all()


def test_draws_from_pythons_random_are_the_same_in_every_run(run):
    first, again = (run("noisy", store, workers=2).baseline_mse for store in ("a.zarr", "b.zarr"))
    xr.testing.assert_identical(first, again)
    assert not first.equals(run.expected.baseline_mse)


def test_the_fork_server_has_no_threads(run):
    run("normal", workers=1)
    assert psutil.Process(POOL.server.process.pid).num_threads() == 1


def test_an_idle_process_that_died_is_replaced(run):
    run("normal", "first.zarr", workers=1)
    for process in POOL.idle:
        os.kill(process.pid, signal.SIGKILL)
    assert (run("normal", workers=1).status == 1).all()
