"""A note in the store of the jobs last submitted for it, so that no work is queued twice."""

from pathlib import Path

from snpexp.errors import InputError
from snpexp.execution.queues import Queue, unfinished_jobs
from snpexp.store import journal
from snpexp.store.layout import RECORDS

NOTE = Path(RECORDS, "submission.log")


def record(store: Path, queue: Queue, jobs: list[str], array: bool) -> None:
    journal.append(store / NOTE, [[queue.scheduler, jobs, array]])


def forget(store: Path) -> None:
    (store / NOTE).unlink(missing_ok=True)


def refuse_if_queued(store: Path, arrays_only: bool = False) -> None:
    for scheduler, jobs, array in list(journal.read(store / NOTE))[-1:]:
        try:
            waiting = unfinished_jobs(scheduler) & set(jobs) if array or not arrays_only else None
        except InputError:  # the store has moved to a machine without that queue
            return
        if waiting:
            raise InputError(
                f"{store} is in use by job {' and '.join(sorted(waiting))}, which is still in the "
                "queue. Wait for it, or cancel it."
            )
