"""What a Dask worker runs.

Dask cannot tell a sample that kills its worker from a worker that was cancelled. So a task whose
worker died runs again in a child process, where a crash points at one piece of one sample and
spares the worker.
"""

import os
import pickle
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import islice, product
from socket import gethostname

from threadpoolctl import ThreadpoolController

import snpexp
from snpexp.execution.tasks import Report, Task, kind, stack
from snpexp.study.design import Study
from snpexp.study.sample import Outcome
from snpexp.study.schema import Status

ATTEMPTS = 2  # one death of the child may have come from outside
DRAWN = "drawn"  # what the child reports once a sample's points exist


def release() -> str:
    return f"snpexp {snpexp.__version__} (methods revision {snpexp.METHODS_REVISION})"


def compute(
    wanted_release: str, pickled_study: bytes, pickled_task: bytes, guarded: bool
) -> Report:
    """Run one task. The arguments are plain, so that any release can at least refuse them."""
    if wanted_release != release():
        raise RuntimeError(f"{gethostname()} has {release()}, but this run has {wanted_release}")
    study, task = _unpickle(pickled_study), pickle.loads(pickled_task)
    stream = _from_child(pickled_study, task) if guarded else _outcomes(study, task)
    outcomes, spent = [], defaultdict(list)
    # How BLAS splits a sum among threads would change the last bits.
    with _thread_pools().limit(limits=1):
        for _, piece in product(task.replicates, task.pieces):
            start = time.perf_counter()
            outcomes.append(next(stream))
            spent[kind(piece)].append(time.perf_counter() - start)
        seconds = {} if guarded else {name: sum(t) / len(t) for name, t in spent.items()}
        if not task.whole:
            return Report([], outcomes, seconds)
        rest = iter(outcomes)
        samples = (
            (task.sample(study, replicate), dict(zip(task.pieces, rest, strict=False)))
            for replicate in task.replicates
        )
        return Report(stack(samples), [], seconds)


@lru_cache(maxsize=1)
def _unpickle(pickled_study: bytes) -> Study:
    """Kept between tasks, with the densities' tables and the users' modules that it has loaded."""
    return pickle.loads(pickled_study)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _outcomes(study: Study, task: Task) -> Iterator[Outcome]:
    for replicate in task.replicates:
        yield from map(task.sample(study, replicate).compute, task.pieces)


def _from_child(pickled_study: bytes, task: Task) -> Iterator[Outcome]:
    """The outcomes from a child process, which is replaced each time that it dies."""
    width = len(task.pieces)
    done, deaths = 0, Counter[int]()
    while done < len(task.replicates) * width:
        command = [sys.executable, "-P", "-c", f"import {__name__} as worker; worker.serve()"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment) as child:
            assert child.stdin and child.stdout
            drawn = False
            try:
                with child.stdin:
                    pickle.dump((pickled_study, task, done), child.stdin)
                while True:
                    if (message := pickle.load(child.stdout)) == DRAWN:
                        drawn = True
                        continue
                    done += 1
                    drawn = done % width > 0
                    yield message
            except (EOFError, pickle.UnpicklingError, BrokenPipeError):
                deaths[done] += 1
        if deaths[done] >= ATTEMPTS:
            code = child.returncode
            how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
            crashed = Outcome(Status.CRASHED, {}, f"the process that computed it {how}, twice")
            lost = 1 if drawn else width - done % width
            done += lost
            yield from [crashed] * lost


def serve() -> None:
    """Be the child: compute a task from its ``skip``-th outcome on, and report each at once."""
    pickled_study, task, skip = pickle.load(sys.stdin.buffer)
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a user's code prints must stay out of the channel
    study, sample = _unpickle(pickled_study), None
    with _thread_pools().limit(limits=1):
        for replicate, piece in islice(product(task.replicates, task.pieces), skip, None):
            if sample is None or sample.replicate != replicate:
                sample = task.sample(study, replicate)
                sample.drawn  # noqa: B018
                pickle.dump(DRAWN, channel)
                channel.flush()
            pickle.dump(sample.compute(piece), channel)
            channel.flush()
    os._exit(0)
