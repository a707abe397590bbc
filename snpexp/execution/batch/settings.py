"""The cluster file."""

import re
import sys
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo

from snpexp.errors import InputError, unknown
from snpexp.execution.batch.schedulers import SCHEDULERS, Scheduler
from snpexp.execution.batch.walltime import Walltime
from snpexp.study.settings import Settings, located, read_toml


def _matching(pattern: str, example: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise InputError(f"must be {example}, not {text!r}")
        return text

    return AfterValidator(check)


def _known_scheduler(name: str) -> str:
    if name.lower() not in SCHEDULERS:
        raise unknown("scheduler", name, SCHEDULERS)
    return name.lower()


def _readable_time(text: str, fields: ValidationInfo) -> str:
    if "scheduler" in fields.data:
        Walltime.parse(text, fields.data["scheduler"])
    return text


# These go into a script's header, where no quoting is common to all queues.
Word = Annotated[str, _matching(r"[\w@.,:=/+-]+", "one word, without spaces or quotes")]
Line = Annotated[str, _matching(r".*", "one line")]
Memory = Annotated[str, _matching(r"(?i)\d+(\.\d+)? ?[MGT]i?B?", 'a size such as "4GB"')]
Time = Annotated[str, AfterValidator(_readable_time)]


class ClusterFile(Settings):
    """The settings of a batch queue. The keys are dask-jobqueue's, wherever that has one."""

    scheduler: Annotated[str, AfterValidator(_known_scheduler)]
    jobs: int = Field(default=1, ge=1, le=10_000)
    cores: int = Field(ge=1, le=1024)
    memory: Memory
    walltime: Time
    queue: Word | None = None
    account: Word | None = None
    resource_spec: Word | None = None
    parallel_environment: Word = "smp"
    interface: Word | None = None
    driver_memory: Memory = "2GB"
    driver_walltime: Time | None = None
    job_script_prologue: list[str] = Field(default=[])
    job_extra_directives: list[Line] = Field(default=[])
    job_directives_skip: list[str] = Field(default=[])
    python: str = sys.executable
    log_directory: str = "snpexp-jobs"

    @property
    def system(self) -> Scheduler:
        return SCHEDULERS[self.scheduler]

    @property
    def folder(self) -> Path:
        """Where the jobs' logs and keys go."""
        return Path(self.log_directory).expanduser().resolve()

    def time_limit(self, computes: bool) -> Walltime:
        """That of a job that computes, or of one that only drives or collects."""
        given = self.walltime if computes else self.driver_walltime or self.walltime
        return Walltime.parse(given, self.scheduler)


def read_cluster_file(path: Path) -> ClusterFile:
    with located(path):
        return ClusterFile.check(read_toml(path))
