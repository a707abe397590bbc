"""What to do about a task that was not answered: try it again, or fail the one fit at fault."""

import math
import signal
from collections import Counter
from dataclasses import dataclass, field, replace

from snpexp.execution.clusters import Fault
from snpexp.execution.marker import BETWEEN_FITS
from snpexp.execution.tasks import Task
from snpexp.execution.worker import Halt
from snpexp.store.schema import Status
from snpexp.study.sample import Outcome
from snpexp.wording import sample_name

MOST_CRASHES = 3  # of one fit, before it fails: a death or two may have come from outside
MOST_LOSSES = 20  # workers that may die under one task before the run gives up
MOST_FAILED_STARTS = 5  # processes that may die before they reach a task's first fit


@dataclass(frozen=True, eq=False)
class Work:
    """A task, and what earlier attempts have shown. Positions count its pieces from 0."""

    task: Task
    settled: dict[int, Outcome] = field(default_factory=dict)  # by position
    crashes: Counter[int] = field(default_factory=Counter)  # by position
    losses: int = 0

    def name(self, position: int, drawing: bool = False) -> str:
        """The fit at ``position``, in words."""
        task = self.task
        row, column = divmod(position, len(task.pieces))
        piece = task.pieces[column]
        fit = piece.estimator
        if piece.index_name:
            fit += f" ({str(piece).removeprefix(f'{fit}-')})"
        sample = sample_name(*task.cell, task.replicates[row])
        return f"drawing {sample}" if drawing else f"{fit} on {sample}"


def after_loss(work: Work) -> Work:
    """The next attempt at a task whose worker was cancelled, cut off or killed."""
    if work.losses >= MOST_LOSSES:
        raise Fault(f"workers keep dying under {work.task}: give them more memory or walltime")
    return replace(work, losses=work.losses + 1)


def after_halt(work: Work, halt: Halt, workers: int) -> list[Work]:
    """The next attempts at a task whose process crashed or timed out."""
    if halt.exit_code == -signal.SIGTERM:  # how a queue ends a job
        return [after_loss(work)]
    if halt.step.position == BETWEEN_FITS:
        if work.crashes[BETWEEN_FITS] + 1 >= MOST_FAILED_STARTS:
            raise Fault("the worker processes keep dying as they start")
        return [replace(work, crashes=work.crashes + Counter([BETWEEN_FITS]))]
    task = work.task
    row, column = divmod(halt.step.position, len(task.pieces))
    # The sample at fault goes on alone. Those after it may be as bad, so all workers share them.
    earlier, (culprit, *later) = task.replicates[:row], task.replicates[row:]
    size = max(math.ceil(len(later) / max(workers, 1)), 1)
    groups = [earlier, *(later[start : start + size] for start in range(0, len(later), size))]
    others = [Work(task._replace(replicates=group)) for group in groups if group]

    crashes, settled = work.crashes + Counter([column]), dict(work.settled)
    if halt.exit_code is None or crashes[column] >= MOST_CRASHES:
        lost = range(column, len(task.pieces)) if halt.step.drawing else [column]
        piece, failure = task.pieces[column], _failure(halt)
        if piece.losses and not (piece.known or halt.step.drawing or column in settled):
            # A loss may be at fault. The losses fail, and the fit has one more try without them.
            failed = dict.fromkeys(piece.losses, failure.message)
            settled[column] = Outcome(Status.PENDING, {}, failed_losses=failed)
        else:
            settled |= dict.fromkeys(lost, failure)
    return [Work(task._replace(replicates=[culprit]), settled, crashes, work.losses), *others]


def _failure(halt: Halt) -> Outcome:
    if (code := halt.exit_code) is None:
        what = "drawing the sample" if halt.step.drawing else "the fit"
        status, cause = Status.FAILED, f"{what} timed out after {halt.step.allowed:g} s"
    else:
        how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        status, cause = Status.CRASHED, f"the process that computed it {how}, {MOST_CRASHES} times"
    # The frames from this package's `evaluate` outwards are the same for every fit.
    where = halt.traceback.partition(" in evaluate\n")[0].rpartition("\n")[0]
    return Outcome(status, {}, f"{where}\n{cause}".strip())
