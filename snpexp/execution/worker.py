"""What a Dask worker runs: it hands each task to a compute process, and watches that process.

The worker thus stays alive and responsive whatever a fit does. It can say which fit is taking
long, end one that has run out of time, and tell which one crashed.
"""

import multiprocessing
import pickle
import time
from collections.abc import Callable
from socket import gethostname
from typing import Any, NamedTuple

from distributed import get_worker

import snpexp
from snpexp.execution.marker import BETWEEN_FITS, Step
from snpexp.execution.processes import POOL, ComputeProcess

TICK = 0.2  # seconds between looks at a compute process
LONG_FIT = 5.0  # seconds after which the driver hears of a fit
TELL_EVERY = 6.0  # seconds between words to the driver on a task that goes on
LINGER = 20.0  # seconds for which a worker of someone else's cluster keeps its idle processes


class Halt(NamedTuple):
    """A task whose process ended before it answered. Without an exit code, it timed out."""

    step: Step
    exit_code: int | None
    traceback: str


def release() -> str:
    return f"snpexp {snpexp.__version__} (methods revision {snpexp.METHODS_REVISION})"


def compute(
    wanted_release: str, pickled_study: bytes, pickled_work: bytes, options: dict[str, Any]
) -> bytes | None:
    """Run one task. The arguments are plain, so that any release can at least refuse them.

    The answer is a pickled Report or Halt. Of the ``options``, "topic" is where the driver listens
    for events, "push" sends the answer there too, and "guarded" asks for a compute process.
    """
    if wanted_release != release():
        raise RuntimeError(f"{gethostname()} has {release()}, but this run has {wanted_release}")
    worker = get_worker()
    key = worker.get_current_task()

    def tell(**news: object) -> None:
        worker.log_event(options["topic"], {"key": key, **news})

    def wanted() -> bool:
        task = worker.state.tasks.get(key)
        return worker.status.name != "closing" and task is not None and task.state != "cancelled"

    # A worker under Dask's nanny is a daemon, in which a fit could not use multiprocessing.
    if options["guarded"] or multiprocessing.current_process().daemon:
        with POOL.held(LINGER):
            answer = _in_compute_process((pickled_study, pickled_work), tell, wanted)
    else:
        from snpexp.execution.evaluate import evaluate

        answer = evaluate(pickled_study, pickled_work)
    if not options["push"]:
        return answer
    tell(answer=answer)
    return None


def _in_compute_process(
    arguments: tuple[bytes, bytes], tell: Callable[..., None], wanted: Callable[[], bool]
) -> bytes:
    try:
        process = POOL.take()
    except ConnectionError:
        return pickle.dumps(Halt(Step(), 1, ""))
    try:
        process.connection.send(arguments)
        if (last_step := _watch(process, tell, wanted)) is None:
            answer = process.connection.recv()
            POOL.put_back(process)
            if isinstance(answer, str):
                raise RuntimeError(answer)
            return answer
        if wanted():
            process.ask_for_traceback()
        process.kill()
        halt = Halt(last_step, None, process.traceback())
    except (EOFError, OSError):
        exit_code = process.kill()
        halt = Halt(process.marker.read(), exit_code, process.traceback())
    process.close()
    return pickle.dumps(halt)


def _watch(
    process: ComputeProcess, tell: Callable[..., None], wanted: Callable[[], bool]
) -> Step | None:
    """Wait until the process answers or dies. If it must be ended instead, return its step."""
    before, spent, was_long = Step(), 0.0, False
    looked = told = time.monotonic()
    cpu_seconds = 0.0
    while not process.connection.poll(TICK):
        step, now = process.marker.read(), time.monotonic()
        if step._replace(compiling=False) != before:
            spent = 0.0
        elif not step.compiling:
            spent += min(now - looked, 5 * TICK)  # no more, since the whole job may be suspended
        before, looked = step._replace(compiling=False), now
        if spent > step.allowed or not wanted():
            return step
        is_long = spent >= LONG_FIT and step.position != BETWEEN_FITS
        if is_long != was_long or now - told >= TELL_EVERY:
            earlier, cpu_seconds = cpu_seconds, process.cpu_seconds()
            long_fit = (step.position, step.drawing, spent) if is_long else None
            tell(long_fit=long_fit, computing=cpu_seconds > earlier)
            was_long, told = is_long, now
    return None
