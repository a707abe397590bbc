"""Batch queues: the cluster file, job scripts, and the commands that submit and list jobs."""

import getpass
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from dask.utils import parse_bytes
from pydantic import AfterValidator, Field

from snpexp.errors import InputError, unknown
from snpexp.study.settings import Settings, located, read_toml

COMMAND_TIMEOUT = 120  # seconds; a busy queue can take long to answer


class Dialect(NamedTuple):
    """What dask-jobqueue's job class does not know about a kind of queue."""

    account: str  # its name for the account
    listing: str  # prints the user's unfinished jobs, each line starting with an id
    array: str
    counter: str  # the variable that numbers an array's tasks, from 1
    after_array: str
    always: tuple[str, ...] = ()


DIALECTS = {
    "slurm": Dialect(
        "account",
        "squeue --all --noheader --format=%F --user={user}",
        "--array=1-{count}",
        "SLURM_ARRAY_TASK_ID",
        "--dependency=afterany:{id}",
    ),
    "pbs": Dialect(
        "account",
        "qstat -u {user}",
        "-J 1-{count}",
        "PBS_ARRAY_INDEX",
        "-W depend=afterany:{id}[]",
    ),
    "sge": Dialect(
        "project",
        "qstat -u {user}",
        "-t 1-{count}",
        "SGE_TASK_ID",
        "-hold_jid {id}",
        ("-S /bin/bash",),
    ),
    "lsf": Dialect(
        "project",
        "bjobs -u {user}",
        '-J "snpexp-array[1-{count}]"',
        "LSB_JOBINDEX",
        '-w "ended({id})"',
        ("-o snpexp-%J-%I.out",),
    ),
}


def _matching(pattern: str, example: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise InputError(f"must be {example}, not {text!r}")
        return text

    return AfterValidator(check)


def _known_system(name: str) -> str:
    if name.lower() not in DIALECTS:
        raise unknown("scheduler", name, DIALECTS)
    return name.lower()


# These go into a script's header, where no quoting is common to all queues.
Word = Annotated[str, _matching(r"[\w@.,:=/+-]+", "one word, without spaces or quotes")]
Line = Annotated[str, _matching(r".*", "one line")]
Memory = Annotated[str, _matching(r"(?i)\d+(\.\d+)? ?[MGT]i?B?", 'a size such as "4GB"')]
Walltime = Annotated[str, _matching(r"(\d+-)?\d+(:\d\d?){0,2}", 'a time such as "02:00:00"')]


class Queue(Settings):
    """A cluster file. Its keys are dask-jobqueue's, wherever that has one."""

    scheduler: Annotated[str, AfterValidator(_known_system)]
    jobs: int = Field(default=1, ge=1, le=10_000)
    cores: int = Field(ge=1, le=1024)
    memory: Memory
    walltime: Walltime
    queue: Word | None = None
    account: Word | None = None
    resource_spec: Word | None = None
    interface: Word | None = None
    driver_memory: Memory = "2GB"
    driver_walltime: Walltime | None = None
    job_script_prologue: list[str] = Field(default=[])
    job_extra_directives: list[Line] = Field(default=[])
    job_directives_skip: list[str] = Field(default=[])
    python: str = sys.executable
    log_directory: str = "snpexp-jobs"

    @property
    def dialect(self) -> Dialect:
        return DIALECTS[self.scheduler]

    @cached_property
    def job_class(self) -> Any:
        """dask-jobqueue's class for this queue, which knows its headers and its commands."""
        handler = signal.getsignal(signal.SIGINT)
        import dask_jobqueue

        # Its import makes Ctrl-C exit with status 0, in a notebook too.
        if signal.getsignal(signal.SIGINT) != handler:
            signal.signal(signal.SIGINT, handler)
        return getattr(dask_jobqueue, f"{self.scheduler.upper()}Cluster").job_cls

    @property
    def folder(self) -> Path:
        """Where the jobs' logs and keys go."""
        return Path(self.log_directory).expanduser().resolve()

    def script(
        self,
        role: str,
        arguments: Sequence[object],
        *,
        directives: Sequence[str] = (),
        environment: Mapping[str, object] = {},
        unquoted: str = "",
    ) -> str:
        """A job that runs Python with ``arguments``, and then the shell word ``unquoted``."""
        computes = role in ("worker", "array")
        options: dict[str, Any] = {self.dialect.account: self.account}
        if self.resource_spec and self.scheduler in ("pbs", "sge"):
            options["resource_spec"] = self.resource_spec
        job = self.job_class(
            "",
            name=role,
            job_name=f"snpexp-{role}",
            cores=self.cores if computes else 1,
            processes=1,
            memory=parse_bytes(self.memory if computes else self.driver_memory),
            walltime=self.walltime if computes else self.driver_walltime or self.walltime,
            queue=self.queue,
            job_extra_directives=[*self.dialect.always, *self.job_extra_directives, *directives],
            job_directives_skip=self.job_directives_skip,
            **options,
        )
        # -P, so that no file in the working folder can stand in for a library.
        command = shlex.join(map(str, [self.python, "-P", *arguments]))
        lines = [
            "#!/bin/bash",
            job.job_header,
            "",
            f"cd {shlex.quote(str(Path.cwd()))}",
            *(f"export {key}={shlex.quote(str(value))}" for key, value in environment.items()),
            *self.job_script_prologue,
            f"exec {command} {unquoted}".rstrip(),
        ]
        return "\n".join(lines) + "\n"

    def submit(self, script: str) -> str:
        """Hand a script to the queue, and return the job's id."""
        self.folder.mkdir(parents=True, exist_ok=True)
        # Every queue writes a job's log to the folder that it was submitted from.
        answer = _call(self.job_class.submit_command, input=script, cwd=self.folder)
        if not (found := re.search(r"(?m)(?:^|job(?:-array)? |Job <)(\d+)", answer)):
            raise InputError(f"found no job id in the queue's answer: {answer}")
        return found[1]

    def cancel(self, jobs: Iterable[str]) -> None:
        _call(shlex.join([self.job_class.cancel_command, *jobs]))


def read_queue(path: Path) -> Queue:
    with located(path):
        return Queue.check(read_toml(path))


def unfinished_jobs(scheduler: str) -> set[str]:
    """The ids of the user's jobs that wait or run. An InputError if the queue does not answer."""
    listing = _call(DIALECTS[scheduler].listing.format(user=shlex.quote(getpass.getuser())))
    return set(re.findall(r"(?m)^\s*(\d+)", listing))


def _call(command: str, **options: Any) -> str:
    words = shlex.split(command)
    try:
        # In a session of its own, so that Ctrl-C cannot cut a submission off from its id.
        done = subprocess.run(
            words,
            capture_output=True,
            text=True,
            timeout=COMMAND_TIMEOUT,
            start_new_session=True,
            **options,
        )
    except FileNotFoundError:
        raise InputError(
            f"{words[0]} was not found. Run this on the cluster's login node."
        ) from None
    except subprocess.TimeoutExpired:
        raise InputError(f"{words[0]} gave no answer in {COMMAND_TIMEOUT} s") from None
    if done.returncode and "No unfinished job" not in done.stderr:  # which LSF calls an error
        raise InputError(f"{words[0]} failed: {done.stderr.strip() or done.stdout.strip()}")
    return done.stdout
