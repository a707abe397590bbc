"""Job scripts for every queue, and array jobs with a stand-in for the queue's commands."""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
import xarray as xr

import snpexp
from snpexp.execution import queues
from snpexp.execution.clusters import Cluster

STUDY = 'densities = ["gaussian"]\nn = [20, 30]\nreplicates = 3\nbaselines = ["bcv"]\nsnp.max_K = 1'
AWKWARD = "it's $(touch oops) `a`; b.toml"


@pytest.mark.parametrize(
    ("system", "array", "after", "index"),
    [
        ("slurm", "#SBATCH --array=1-4", "--dependency=afterany:ARRAY", "SLURM_ARRAY_TASK_ID"),
        ("pbs", "#PBS -J 1-4", "#PBS -W depend=afterany:ARRAY", "PBS_ARRAY_INDEX"),
        ("sge", "#$ -t 1-4", "#$ -hold_jid ARRAY", "SGE_TASK_ID"),
        ("lsf", '#BSUB -J "snpexp-array[1-4]"', '#BSUB -w "ended(ARRAY', "LSB_JOBINDEX"),
    ],
)
def test_scripts_pass_awkward_paths_through_the_shell(command, system, array, after, index):
    def run(script):
        environment = os.environ | {index: "3"}
        words = subprocess.check_output(["bash"], input=script, text=True, env=environment)
        return words.splitlines()

    command("init", system)
    Path(AWKWARD).write_text(STUDY)
    Path("echo").write_text('#!/bin/sh\nprintf "%s\\n" "$@"')
    Path("echo").chmod(0o700)
    with Path(f"{system}.toml").open("a") as file:
        file.write(f'python = "./echo"\nlog_directory = "{AWKWARD}.logs"\naccount = "ab-1"')
    arguments = "submit", AWKWARD, "--cluster", f"{system}.toml", "--store", "a b.zarr", "--dry-run"
    _, driver, worker = command(*arguments).stdout.split("#!/bin/bash")
    assert run(driver)[3:7] == [
        "run",
        str(Path.cwd() / AWKWARD),
        "--store",
        f"{Path.cwd()}/a b.zarr",
    ]
    assert f"--tls-key={Path.cwd()}/{AWKWARD}.logs/KEYS/key" in run(worker)
    assert re.search(r"(?m)^#.* -[AP] \"?ab-1", worker)
    _, tasks, collect = command(*arguments, "--array", "4").stdout.split("#!/bin/bash")
    assert array in tasks
    assert run(tasks)[-1] == "3"
    assert after in collect
    assert {file.name for file in Path().iterdir()} == {AWKWARD, "echo", f"{system}.toml"}


@pytest.mark.parametrize(
    "answer",
    [
        "sbatch: 2 nodes are down\nSubmitted batch job 417\n",
        "417[].head1.example.org\n",
        'Your job-array 417.1-4:1 ("snpexp-array") has been submitted\n',
        "Job <417> is submitted to default queue <q2>.\n",
    ],
)
def test_the_job_id_is_found_in_each_queues_answer(command, monkeypatch, answer):
    command("init", "slurm")
    monkeypatch.setattr(queues, "_call", lambda *_, **__: answer)
    assert queues.read_queue(Path("slurm.toml")).submit("") == "417"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"slurm"', '"slrum"', 'Did you mean "slurm"?'),
        ("# queue = ", "partition = ", 'unknown key "partition"'),
        ('# queue = "normal"', 'queue = "a\\nreboot"', "queue: must be one word"),
        ('"2GB"', '"2"', "memory: must be a size"),
    ],
)
def test_a_bad_cluster_file_is_refused_before_any_work(command, old, new, message):
    command("init", "slurm")
    Path("slurm.toml").write_text(Path("slurm.toml").read_text().replace(old, new))
    Path("study.toml").write_text(STUDY)
    done = command("run", "study.toml", "--cluster", "slurm.toml")
    assert done.returncode == 2
    assert message in done.stderr
    assert not Path("results").exists()


def test_an_array_does_each_sample_once_even_if_a_task_is_lost(command, client, monkeypatch):
    def queue(line, input=None, **_):
        if input:
            waiting.append(shlex.split(input.splitlines()[-1])[5:])
        return "".join(f"{job}\n" for job in range(len(waiting), 0, -1))

    def work(tasks):
        array, collect = waiting
        for number in tasks:
            assert command(*array[:2], number).returncode == 0
        waiting.clear()
        return command(*collect).stdout

    waiting = []
    monkeypatch.setattr(queues, "_call", queue)
    monkeypatch.setattr(
        "snpexp.execution.array.local_cluster", lambda _: nullcontext(Cluster(client))
    )
    command("init", "slurm")
    Path("study.toml").write_text(STUDY)
    arguments = "submit", "study.toml", "--cluster", "slurm.toml", "--array", "3"
    assert "job 1 and 2" in command(*arguments).stdout
    assert "still in the queue" in command(*arguments).stderr
    assert "still in the queue" in command("run", "study.toml").stderr
    assert "4 done, 2 pending" in work("131")
    command(*arguments)
    assert "6 done, 0 pending" in work("12")
    assert "nothing was submitted" in command(*arguments).stdout
    expected = snpexp.run("study.toml", "fresh.zarr", client=client)
    xr.testing.assert_identical(xr.open_zarr("results/study.zarr").load(), expected)


def test_writing_a_script_leaves_ctrl_c_alone(command, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("dask_jobqueue")]:
        monkeypatch.delitem(sys.modules, name)
    handler = signal.getsignal(signal.SIGINT)
    command("init", "slurm")
    queues.read_queue(Path("slurm.toml")).script("worker", [])
    assert signal.getsignal(signal.SIGINT) == handler
