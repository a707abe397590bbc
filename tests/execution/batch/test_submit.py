"""`snpexp submit` and `status`, with stand-ins for Slurm's commands."""

import json
import re
import shutil
from contextlib import nullcontext
from pathlib import Path

import pytest
import xarray as xr

import snpexp
from snpexp.execution.batch import records
from snpexp.execution.clusters import Cluster

STUDY = 'densities = ["gaussian"]\nn = [20, 30]\nreplicates = 3\nbaselines = ["bcv"]\nsnp.max_K = 1'
SUBMIT = "submit", "study.toml", "--cluster", "slurm.toml"
STORE = Path("results/study.zarr")


@pytest.fixture(autouse=True)
def site(command, mock, client, monkeypatch):
    mock.numbering_sbatch()
    for module in ("array", "driver"):
        monkeypatch.setattr(
            f"snpexp.execution.{module}.local_cluster",
            lambda _, *progress_file: nullcontext(Cluster(client, *progress_file)),
        )
    command("init", "slurm")
    Path("study.toml").write_text(STUDY)


def test_an_array_does_each_sample_once_even_if_a_task_is_lost(command, mock, client):
    def work(array, tasks):
        for number in tasks:
            assert command(*mock.arguments_of_job(array)[:2], number).returncode == 0
        return command(*mock.arguments_of_job(array + 1)).stdout

    said = command(*SUBMIT, "--array", "3").stdout
    assert "job 1 and 2" in said
    assert "Each task may run for 1 hour" in said
    assert "4 done, 2 pending" in work(1, "131")
    command(*SUBMIT, "--array", "3")
    assert "6 done, 0 pending" in work(3, "12")
    assert "nothing was submitted" in command(*SUBMIT, "--array", "3").stdout
    expected = snpexp.run("study.toml", "fresh.zarr", client=client)
    xr.testing.assert_identical(xr.open_zarr(STORE).load(), expected)


@pytest.mark.parametrize("array", [(), ("--array", "3")], ids=["driver", "array"])
def test_nothing_else_starts_until_the_jobs_have_surely_ended(command, mock, array):
    def refusals():
        return [command(*words).stderr for words in [("run", "study.toml"), (*SUBMIT, *array)]]

    command(*SUBMIT, *array)
    submissions = mock.calls("sbatch")
    mock.answer("squeue", "1|PENDING|Priority\n")
    assert all("1 pending: Priority), which is still in the queue" in text for text in refusals())
    mock.answer("squeue", error="Socket timed out", status=1)
    assert all("cannot tell whether job 1" in text for text in refusals())
    assert mock.calls("sbatch") == submissions
    assert not snpexp.open_results(STORE).status.any()
    mock.answer("squeue")
    assert command("run", "study.toml").returncode == 0


def test_a_submitted_driver_is_not_refused_for_its_own_job(command, mock, monkeypatch):
    command(*SUBMIT)
    mock.answer("squeue", "1|RUNNING|None\n")
    script = (mock.folder / "1.sh").read_text()
    monkeypatch.setenv(*re.search(r"export (SNPEXP_\w+)=(\w+)", script).groups())
    assert command("run", "study.toml").returncode == 0


def test_only_a_copy_of_the_store_may_do_without_the_queue(command, monkeypatch):
    command(*SUBMIT)
    shutil.copytree(STORE, "copy.zarr")
    monkeypatch.setenv("PATH", "")
    assert "squeue was not found" in command("run", "study.toml").stderr
    assert command("run", "study.toml", "--store", "copy.zarr").returncode == 0


def test_a_submission_without_an_answer_is_not_repeated_at_once(command, mock):
    mock.answer("sbatch", "the controller is busy")
    assert "the job may be there after all" in command(*SUBMIT).stderr
    assert "is just being submitted" in command(*SUBMIT).stderr


def test_an_array_above_the_limit_is_explained_and_leaves_nothing(command, mock):
    mock.answer("sbatch", error="sbatch: error: Invalid job array specification", status=1)
    mock.answer("scontrol", "MaxArraySize            = 5\n")
    done = command(*SUBMIT, "--array", "6")
    assert done.returncode == 2
    assert "6 tasks is more than the 4 that this site allows" in done.stderr
    assert list(Path("snpexp-jobs").iterdir()) == []
    mock.numbering_sbatch()
    assert command(*SUBMIT, "--array", "4").returncode == 0


def test_a_job_that_can_never_start_is_taken_back(command, mock):
    mock.answer("squeue", "1|PENDING|PartitionTimeLimit\n")
    assert "could never start (pending: PartitionTimeLimit)" in command(*SUBMIT).stderr
    assert mock.calls("scancel") == ["1"]


def test_status_gives_the_states_the_rate_and_the_time_left(command, mock):
    command(*SUBMIT, "--array", "3")
    rows = ["1|RUNNING|None", "1|RUNNING|None", "1|PENDING|Resources", "2|PENDING|Dependency"]
    mock.answer("squeue", "\n".join(rows))
    for task in ("task1", "task2"):
        records.progress_file(STORE, task).write_text(json.dumps([1, 2, 60]))
    assert command("status", STORE).stdout.splitlines()[-3:] == [
        "Job 1 (array): 2 running; 1 pending: Resources",
        "Job 2 (collect): pending: Dependency",
        "Rate: 30.0 s each, 0:02:00 left",
    ]
