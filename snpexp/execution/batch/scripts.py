"""The scripts of the four kinds of job: a worker, a driver, an array and its collection."""

import math
import re
import shlex
import shutil
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dask.utils import parse_bytes

from snpexp.execution.batch.records import SUBMISSION_VARIABLE
from snpexp.execution.batch.schedulers import Job
from snpexp.execution.batch.settings import ClusterFile

MEBIBYTE = 1 << 20


def worker_script(settings: ClusterFile, name: str, address: str, keys: Path) -> str:
    arguments = ["-m", "snpexp.execution.batch.node", address, keys, name, settings.cores]
    return _script(settings, "worker", arguments)


def driver_script(
    settings: ClusterFile, file: Path, store: Path, cluster: Path, submission: str
) -> str:
    paths = [file.absolute(), "--store", store.absolute(), "--cluster", cluster.absolute()]
    # A job's PATH need not have the commands with which the driver submits its workers.
    folders = ['"$PATH"']
    if settings.scheduler == "sge":
        folders.append('"$SGE_BINARY_PATH"')
    if found := shutil.which(settings.system.submit_command):
        folders.append(shlex.quote(str(Path(found).absolute().parent)))
    exports = [f"PATH={':'.join(folders)}", f"{SUBMISSION_VARIABLE}={submission}"]
    return _script(settings, "driver", ["-m", "snpexp", "run", *paths], exports=exports)


def array_script(settings: ClusterFile, order: Path, tasks: int) -> str:
    # PBS refuses an array of one, so each has at least two tasks; a spare one has no share.
    directives = settings.system.array_directives(max(tasks, 2))
    script = _script(settings, "array", ["-m", "snpexp", "array-task", order], directives)
    # On LSF the array is part of the job's name.
    script = script.replace("#BSUB -J snpexp-array\n", "", 1)
    return f'{script.rstrip()} "${settings.system.task_variable}"\n'


def collect_script(settings: ClusterFile, order: Path, array: Job) -> str:
    directives = settings.system.after_directives(array)
    return _script(settings, "collect", ["-m", "snpexp", "collect", order], directives)


def _script(
    settings: ClusterFile,
    role: str,
    arguments: Sequence[object],
    directives: Sequence[str] = (),
    exports: Sequence[str] = (),
) -> str:
    """A job that runs Python with ``arguments``."""
    computes = role in ("worker", "array")
    # -P, so that no file in the working folder can stand in for a library.
    command = shlex.join(map(str, [settings.python, "-P", *arguments]))
    lines = [
        "#!/bin/bash",
        _header(settings, role, computes, directives),
        "",
        f"# This job may run for {settings.time_limit(computes)}.",
        f"cd {shlex.quote(str(Path.cwd()))}",
        *settings.job_script_prologue,
        *(f"export {assignment}" for assignment in exports),
        f"exec {command}",
    ]
    return "\n".join(lines) + "\n"


def _header(settings: ClusterFile, role: str, computes: bool, directives: Sequence[str]) -> str:
    system = settings.system
    cores = settings.cores if computes else 1
    memory = parse_bytes(settings.memory if computes else settings.driver_memory)
    extra = [d for d in settings.job_extra_directives if computes or not re.match(system.sizing, d)]
    usual = list(system.directives)
    options: dict[str, Any] = {system.account_option: settings.account}
    if (resources := settings.resource_spec) and settings.scheduler in ("pbs", "sge"):
        options["resource_spec"] = resources if computes else _for_one_core(resources, memory)
    # dask-jobqueue does not ask Grid Engine for the cores.
    if settings.scheduler == "sge" and cores > 1 and not re.search(r"-pe\s", " ".join(extra)):
        usual.append(f"-pe {settings.parallel_environment} {cores}")
    usual = [d for d in usual if not any(skip in d for skip in settings.job_directives_skip)]
    job = _job_class(settings.scheduler)(
        "",
        name=role,
        job_name=f"snpexp-{role}",
        cores=cores,
        processes=1,
        memory=memory,
        walltime=settings.time_limit(computes).text,
        queue=settings.queue,
        job_extra_directives=[*usual, *extra, *directives],
        job_directives_skip=settings.job_directives_skip,
        **options,
    )
    return job.job_header


def _for_one_core(resources: str, memory: int) -> str:
    """The workers' ``resources``, with their counts set to 1 and their memory to ``memory``."""
    counts = "select|nodes|ncpus|ppn|mpiprocs|ompthreads"
    resources = re.sub(rf"\b({counts})=\d+", r"\1=1", resources)
    # PBS writes megabytes as "mb", and Grid Engine as "M".
    return re.sub(
        r"(?i)\b(\w*mem\w*|\w+_rss|\w+_data|virtual_free)=[\d.]+[kmgt]?(b?)\b",
        lambda old: f"{old[1]}={math.ceil(memory / MEBIBYTE)}{'mb' if old[2] else 'M'}",
        resources,
    )


def _job_class(scheduler: str) -> Any:
    """dask-jobqueue's class for a scheduler, which writes its headers."""
    handler = signal.getsignal(signal.SIGINT)
    import dask_jobqueue

    # Its import makes Ctrl-C exit with status 0, in a notebook too.
    if signal.getsignal(signal.SIGINT) != handler:
        signal.signal(signal.SIGINT, handler)
    return getattr(dask_jobqueue, f"{scheduler.upper()}Cluster").job_cls
