"""The cluster file, and the job scripts of every scheduler."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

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
    assert f"{Path.cwd()}/{AWKWARD}.logs/KEYS" in run(worker)
    assert re.search(r"(?m)^#.* -[AP] \"?ab-1", worker)
    _, tasks, collect = command(*arguments, "--array", "4").stdout.split("#!/bin/bash")
    assert array in tasks
    assert run(tasks)[-1] == "3"
    assert after in collect
    assert {file.name for file in Path().iterdir()} == {AWKWARD, "echo", f"{system}.toml"}


def headers(command, scheduler, more, *options):
    """The directives of the two scripts of a dry run."""
    Path("study.toml").write_text(STUDY)
    size = 'cores = 32\nmemory = "64GiB"\nwalltime = "36h"\ndriver_memory = "1GiB"'
    Path("site.toml").write_text(f'scheduler = "{scheduler}"\n{size}\n{more}')
    done = command("submit", "study.toml", "--cluster", "site.toml", "--dry-run", *options)
    assert "may run for 36 hours" in done.stdout
    return [
        re.findall(r"(?m)^#\S+ (.*)", script) for script in done.stdout.split("#!/bin/bash")[1:]
    ]


@pytest.mark.parametrize(
    ("scheduler", "more", "only_worker", "only_driver"),
    [
        (
            "slurm",
            'job_extra_directives = ["--exclusive", "--constraint=skylake"]',
            {"--cpus-per-task=32", "--mem=64G", "--exclusive"},
            {"--cpus-per-task=1", "--mem=1G"},
        ),
        (
            "pbs",
            'resource_spec = "select=1:ncpus=32:mem=64GB:model=sky"',
            {"-l select=1:ncpus=32:mem=64GB:model=sky"},
            {"-l select=1:ncpus=1:mem=1024mb:model=sky"},
        ),
        ("sge", "", {"-pe smp 32"}, set()),
        (
            "sge",
            'resource_spec = "m_mem_free=2G"\njob_extra_directives = ["-pe threads 32"]',
            {"-pe threads 32", "-l m_mem_free=2G"},
            {"-l m_mem_free=1024M"},
        ),
    ],
)
def test_each_job_asks_for_what_it_uses(command, scheduler, more, only_worker, only_driver):
    driver, worker = (
        {line for line in header if "snpexp-" not in line}
        for header in headers(command, scheduler, more)
    )
    assert (worker - driver, driver - worker) == (only_worker, only_driver)


def test_an_lsf_array_has_one_name(command):
    array, _ = headers(command, "lsf", "", "--array", "4")
    assert [line for line in array if line.startswith(("-J", "-W"))] == [
        "-W 36:00",
        '-J "snpexp-array[1-4]"',
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"slurm"', '"slrum"', 'Did you mean "slurm"?'),
        ("# queue = ", "partition = ", 'unknown key "partition"'),
        ('# queue = "normal"', 'queue = "a\\nreboot"', "queue: must be one word"),
        ('"2GB"', '"2"', "memory: must be a size"),
        ('"1h"', '"1 week"', "walltime: must be a time"),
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


def test_writing_a_script_leaves_ctrl_c_alone(command, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("dask_jobqueue")]:
        monkeypatch.delitem(sys.modules, name)
    handler = signal.getsignal(signal.SIGINT)
    headers(command, "slurm", "")
    assert signal.getsignal(signal.SIGINT) == handler
