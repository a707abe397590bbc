"""A store's notes on its jobs, so that no work is queued twice and `status` can follow them."""

import json
import os
import shutil
import socket
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from snpexp.errors import InputError
from snpexp.execution.batch.commands import COMMAND_TIMEOUT, NoSuchCommand, QueueError
from snpexp.execution.batch.schedulers import HOPELESS_ADVICE, SCHEDULERS, Job, State, describe
from snpexp.execution.progress import PUBLISH_EVERY, pace
from snpexp.store import journal
from snpexp.store.schema import RECORDS

SUBMISSION_VARIABLE = "SNPEXP_SUBMISSION"  # tells a submitted driver that the note is its own
FOLDER = Path(RECORDS, "jobs")
SUBMISSION, JOBS = FOLDER / "submission.log", FOLDER / "jobs.log"
# Seconds after which a job that has not told its progress no longer adds to the rate.
STALE = 12 * PUBLISH_EVERY


class Submission(NamedTuple):
    """One `snpexp submit`. It is noted before its jobs are queued, which then follow in JOBS."""

    name: str
    place: str
    logs: str  # the folder
    time: float
    samples: int
    shares: int  # the tasks of its array, or 1

    @classmethod
    def begin(cls, store: Path, logs: Path, samples: int, shares: int) -> Self:
        submission = cls(
            uuid.uuid4().hex[:8], _place(store), str(logs), time.time(), samples, shares
        )
        (store / FOLDER).mkdir(exist_ok=True)
        journal.append(store / SUBMISSION, [submission])
        return submission

    @classmethod
    def read(cls, store: Path) -> Self | None:
        return next((cls(*record) for record in journal.read(store / SUBMISSION)), None)


def _place(store: Path) -> str:
    return f"{socket.gethostname()}:{store.resolve()}"


def record(store: Path, scheduler: str, role: str, job: Job) -> None:
    (store / FOLDER).mkdir(exist_ok=True)
    journal.append(store / JOBS, [[scheduler, role, *job]])


def progress_file(store: Path, name: str) -> Path:
    return store / FOLDER / f"{name}.progress"


def forget(store: Path) -> None:
    shutil.rmtree(store / FOLDER, ignore_errors=True)


def _jobs(store: Path) -> tuple[str, dict[Job, str]]:
    """The scheduler, and the role of each job."""
    records = list(journal.read(store / JOBS))
    return records[0][0] if records else "", {Job(*job): role for _, role, *job in records}


def refuse_if_queued(store: Path) -> None:
    """Raise unless the jobs that were submitted for ``store`` have surely ended. Hold its lock."""
    submission = Submission.read(store)
    if submission and submission.name == os.environ.get(SUBMISSION_VARIABLE):
        return
    if submission:
        _refuse_if_unfinished(store, submission)
    forget(store)


def _refuse_if_unfinished(store: Path, submission: Submission) -> None:
    scheduler, roles = _jobs(store)
    jobs = [job for job, role in roles.items() if role != "worker"]
    way_out = f"If you are sure that none is queued, delete {store / FOLDER}."
    if not jobs:
        if time.time() - submission.time < 2 * COMMAND_TIMEOUT:
            raise InputError(f"a job for {store} is just being submitted. {way_out}")
        return
    try:
        unfinished = SCHEDULERS[scheduler].states(jobs)
    except QueueError as error:
        has_moved = _place(store) != submission.place
        if has_moved and isinstance(error, NoSuchCommand):  # to a machine without that queue
            return
        listed = " and ".join(job.id for job in jobs)
        raise InputError(
            f"cannot tell whether job {listed} for {store} has ended: {str(error).rstrip('.')}. "
            f"Try again later. {way_out}"
        ) from None
    if unfinished:
        listed = " and ".join(f"{job.id} ({describe(s)})" for job, s in unfinished.items())
        raise InputError(
            f"{store} is in use by job {listed}, which is still in the queue. "
            "Wait for it, or cancel it."
        )


def status_lines(store: Path) -> list[str]:
    """The states of the store's jobs, their rate and the time left. Nothing if it has no jobs."""
    scheduler, roles = _jobs(store)
    if not roles:
        return []
    try:
        unfinished = SCHEDULERS[scheduler].states(roles)
    except NoSuchCommand:
        return _pace_lines(store)
    except QueueError as error:
        return [f"The jobs' states are unknown: {error}", *_pace_lines(store)]
    lines = []
    for job, role in roles.items():
        if role != "worker":
            lines.append(f"Job {job.id} ({role}): {_summary(unfinished.get(job, []))}")
    if workers := [
        s for job, states in unfinished.items() for s in states if roles[job] == "worker"
    ]:
        lines.append(f"Worker jobs: {describe(workers)}")
    if not unfinished and (submission := Submission.read(store)):
        lines.append(f"The logs are in {submission.logs}.")
    if any(state.hopeless for states in unfinished.values() for state in states):
        lines.append(f"A job can never start, so cancel it. {HOPELESS_ADVICE}.")
    return [*lines, *_pace_lines(store)] if unfinished else lines


def _summary(states: list[State]) -> str:
    if not states:
        return "ended"
    return str(states[0]) if len(states) == 1 else describe(states)


def _pace_lines(store: Path) -> list[str]:
    rate, left, started = 0.0, 0, 0
    for file in (store / FOLDER).glob("*.progress"):
        with suppress(OSError, ValueError):
            done, total, seconds = json.loads(file.read_text())
            left, started = left + total - done, started + 1
            if done < total and time.time() - file.stat().st_mtime < STALE:
                rate += done / seconds
    if submission := Submission.read(store):
        left += max(submission.shares - started, 0) * submission.samples // submission.shares
    return [f"Rate: {pace(rate, left)}"] if rate else []
