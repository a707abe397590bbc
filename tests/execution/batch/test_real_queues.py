"""Runs on a real queue, which `.ci/with-slurm` or `.ci/with-grid-engine` starts for a command."""

import getpass
import json
import os
import re
import shlex
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import psutil
import pytest
import xarray as xr

import snpexp

QUEUE = os.environ.get("SNPEXP_TEST_QUEUE")
pytestmark = pytest.mark.skipif(not QUEUE, reason="no test queue is running; .ci/run starts them")
slurm_only = pytest.mark.skipif(QUEUE == "sge", reason="needs the hosts of .ci/with-slurm")
grid_engine_only = pytest.mark.skipif(QUEUE == "slurm", reason="needs Grid Engine")

STUDY = """
densities = ["bimodal"]
n = [40]
replicates = 12
baselines = ["own.py:normal"]
snp.max_K = 2
"""
# While the file "hold" exists, some fits wait, each leaving the name of its host and its process.
OWN = """
import multiprocessing, os, socket, time
import numpy as np

def normal(x):
    while os.path.exists("hold") and x[0] > 0:
        open(f"held-{socket.gethostname()}-{os.getpid()}", "w").close()
        time.sleep(0.1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        mean = pool.apply(np.mean, [x])
    return lambda t: np.exp(-((t - mean) ** 2) / 2) / np.sqrt(2 * np.pi)
"""
SNPEXP = [sys.executable, "-m", "snpexp"]
STORE = "the store.zarr"
PATIENCE = 300  # seconds


def write_cluster_file(prologue=(), **changes):
    # The jobs must import the snpexp that is under test, and Grid Engine passes on no variables.
    source = f"export PYTHONPATH={shlex.quote(str(Path(snpexp.__file__).parents[1]))}"
    settings = {"scheduler": QUEUE, "jobs": 2, "cores": 1, "memory": "1GB", "walltime": "20m"}
    settings |= {"job_script_prologue": [source, *prologue], **changes}
    Path("site.toml").write_text(
        "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    )


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    folder = tmp_path / "Ada's $(study) 2"  # not $HOME, which Grid Engine itself expands
    folder.mkdir()
    monkeypatch.chdir(folder)
    write_cluster_file()
    Path("study.toml").write_text(STUDY)
    Path("own.py").write_text(OWN)
    yield
    subprocess.run([{"slurm": "scancel", "sge": "qdel"}[QUEUE], "-u", getpass.getuser()])
    wait_until(lambda: not jobs())


@pytest.fixture
def assert_as_local(client):
    def check(store=STORE):
        expected = snpexp.run("study.toml", "expected.zarr", client=client)
        xr.testing.assert_identical(xr.open_zarr(store).load(), expected)
        assert (expected.status == 1).all()

    return check


def shell(command):
    return subprocess.check_output(command, shell=True, text=True)


def jobs():
    listing = shell({"slurm": "squeue --noheader --states=PD,R,CG -o %i", "sge": "qstat"}[QUEUE])
    return set(re.findall(r"(?m)^ *(\d\S*)", listing))


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.5)


def snpexp_command(*words):
    return subprocess.run([*SNPEXP, *words], capture_output=True, text=True, timeout=PATIENCE)


def arguments(store=STORE):
    return ["study.toml", "--cluster", "site.toml", "--store", store]


def held(host="*"):
    """The processes whose fits are waiting, or have waited."""
    return {int(file.name.rpartition("-")[2]) for file in Path().glob(f"held-{host}-*")}


@contextmanager
def held_run(store=STORE):
    """A run that cannot finish until the block ends, and must then succeed."""
    Path("hold").touch()
    run = subprocess.Popen([*SNPEXP, "run", *arguments(store)], stderr=subprocess.PIPE, text=True)
    try:
        wait_until(lambda: held() or run.poll() is not None)
        assert run.poll() is None, run.stderr.read()
        yield run
        Path("hold").unlink()
        if run.returncode is None:
            errors = run.communicate(timeout=PATIENCE)[1]
            assert run.returncode == 0, errors
    finally:
        run.kill()


def test_cancelled_jobs_are_replaced_and_status_follows_them(assert_as_local):
    write_cluster_file(cores=2, jobs=1)
    with held_run():
        wait_until(lambda: len(held()) == 2)
        if QUEUE == "sge":
            assert shell("qstat").split()[-1] == "2"  # slots
        assert "Worker jobs: 1 running" in snpexp_command("status", STORE).stdout
        shell(f"{'scancel' if QUEUE == 'slurm' else 'qdel'} {' '.join(jobs())}")
        wait_until(lambda: len(held()) == 4)
    assert_as_local()
    wait_until(lambda: not jobs())


@pytest.mark.parametrize("array", [[], ["--array", "3"]], ids=["driver", "array"])
def test_a_submitted_study_finishes_by_itself_even_if_requeued(assert_as_local, array):
    Path("hold").touch()
    first = re.match(r"Submitted job (\d+)", snpexp_command("submit", *arguments(), *array).stdout)
    wait_until(held)
    assert re.search(rf"Job {first[1]} .*running", snpexp_command("status", STORE).stdout)
    if QUEUE == "slurm":
        shell(f"scontrol requeue {first[1]}")
    Path("hold").unlink()
    wait_until(lambda: not jobs())
    assert_as_local()
    assert "nothing was submitted" in snpexp_command("submit", *arguments(), *array).stdout


@pytest.mark.parametrize("command", ["run", "submit"])
def test_a_job_that_can_never_start_ends_the_wait(command):
    write_cluster_file(walltime="36h")
    done = snpexp_command(command, *arguments())
    reason = {"slurm": "Partition(TimeLimit|Config)", "sge": "no suitable queues"}[QUEUE]
    assert done.returncode != 0
    assert re.search(rf"never start .*{reason}", done.stderr)
    wait_until(lambda: not jobs())


def test_run_is_refused_while_a_submitted_driver_waits():
    write_cluster_file(job_extra_directives=[{"slurm": "--hold", "sge": "-h"}[QUEUE]])
    assert snpexp_command("submit", *arguments()).returncode == 0
    assert "still in the queue" in snpexp_command("run", "study.toml", "--store", STORE).stderr


def test_an_array_above_the_limit_is_explained():
    done = snpexp_command("submit", *arguments(), "--array", "9")
    assert done.returncode == 2
    assert re.search("9 tasks is more than.* 5 ", done.stderr)


@grid_engine_only
def test_a_job_in_an_error_state_ends_the_wait():
    write_cluster_file(jobs=1, job_extra_directives=["-o /no/such/folder"])
    assert re.search("never start .*Eqw: can't open", snpexp_command("run", *arguments()).stderr)
    wait_until(lambda: not jobs())


@slurm_only
def test_only_holders_of_the_key_get_in_and_an_interrupt_cancels_every_job(monkeypatch):
    monkeypatch.setenv("SQUEUE_STATES", "RUNNING")
    write_cluster_file(cores=2, jobs=3)  # one more than there are nodes
    stranger = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # trusts the server, but has no key
    stranger.check_hostname, stranger.verify_mode = False, ssl.CERT_NONE
    with held_run() as run:
        assert any("jobs: 1 pending" in line for line in islice(run.stderr, 20))
        assert len(jobs()) == 3
        (keys,) = Path("snpexp-jobs").glob("keys-*")
        assert all(file.stat().st_mode & 0o077 == 0 for file in [keys, *keys.iterdir()])
        ports = [c.laddr for c in psutil.Process(run.pid).net_connections() if not c.raddr]
        exposed = [("login", port) for ip, port in ports if ip != "127.0.0.1"]
        for node in ("node1", "node2"):
            listing = shell(f"ip netns exec {node} ss --listening --tcp --numeric")
            found = re.findall(r"LISTEN +\d+ +\d+ +(?!127)\S+:(\d+)", listing)
            exposed += [(node, int(port)) for port in found if port != "6818"]  # slurmd's
        assert "login" in dict(exposed)
        for address in exposed:
            with (
                socket.create_connection(address, timeout=60) as connection,
                pytest.raises((ssl.SSLError, ConnectionError)),
            ):
                # Dask greets whoever it lets in.
                if not stranger.wrap_socket(connection).recv(1):
                    raise ConnectionError
        run.terminate()
        assert run.wait(PATIENCE) == 130
    assert not keys.exists()
    wait_until(lambda: not jobs())


@contextmanager
def firewall(hook):
    """Drop the new connections that the login host opens or accepts, but for Slurm's own."""
    link = {"input": "iifname", "output": "oifname"}[hook]
    rule = f"{link} lan tcp flags == syn tcp dport != 6817-6818 drop"
    chain = f"chain only {{ type filter hook {hook} priority 0; {rule}; }}"
    shell(f"nft 'table ip test {{ {chain}; }}'")
    try:
        yield
    finally:
        shell("nft delete table ip test")


@slurm_only
def test_nodes_need_neither_see_the_store_nor_accept_connections(assert_as_local):
    store = f"{os.environ['SNPEXP_TEST_SITE']}/login-only/{STORE}"
    write_cluster_file(prologue=[f"test ! -e {shlex.quote(store)} || exit"])
    with firewall("output"):
        with pytest.raises(TimeoutError):  # and not a refusal, which would come from the node
            socket.create_connection(("node1", 9), timeout=1)
        done = snpexp_command("run", *arguments(store))
    assert done.returncode == 0, done.stderr
    assert_as_local(store)
    shutil.rmtree(store)


@slurm_only
def test_nodes_that_cannot_reach_the_driver_stop_the_run():
    write_cluster_file(jobs=1)
    with firewall("input"):
        done = snpexp_command("run", *arguments())
    assert done.returncode == 1
    assert re.search("cannot reach the driver.*--array", done.stderr)


@slurm_only
def test_a_node_is_cut_off_in_mid_task_and_let_back(assert_as_local):
    write_cluster_file(jobs=1, job_extra_directives=["--nodelist=node1"])
    with held_run() as run:
        shell("ip link set node1 down")
        try:
            wait_until(lambda: not any(c.raddr and c.raddr.ip == "10.77.0.11" for c in links(run)))
        finally:
            shell("ip link set node1 up")
        wait_until(lambda: len(held()) > 1)
    assert_as_local()


def links(run):
    return psutil.Process(run.pid).net_connections()


@slurm_only
def test_a_frozen_node_does_not_hold_the_last_samples(assert_as_local):
    write_cluster_file(job_extra_directives=["--exclusive"])
    with held_run():
        fit = psutil.Process(min(held()))
        frozen = [fit, fit.parent(), fit.parent().parent()]  # the last is the Dask worker
        for process in frozen:
            process.send_signal(signal.SIGSTOP)
    for process in frozen:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    assert_as_local()


@slurm_only
def test_a_job_whose_walltime_expires_is_replaced(assert_as_local):
    write_cluster_file(jobs=1, walltime="1m")
    with held_run():
        (first,) = jobs()
        wait_until(lambda: len(held()) > 1)
        assert "JobState=TIMEOUT" in shell(f"scontrol show job {first}")
    assert_as_local()
