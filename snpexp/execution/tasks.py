"""The task graph: pieces of work, grouped lazily into tasks of a measured length."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, NamedTuple

from snpexp.execution.pending import PendingBatch
from snpexp.store.block import Results
from snpexp.store.manifest import Cell
from snpexp.study.assembly import stack
from snpexp.study.design import Study
from snpexp.study.pieces import Piece, kind, pieces
from snpexp.study.sample import Outcome, Sample, StoredFits

Grouping = Literal["auto", "fit"]

SHORTEST_TASK = 1.0  # seconds; Dask's few milliseconds a task are then under 1%
LONGEST_TASK = 15.0  # so that a kill loses little
SECONDS_PER_WORKER = 0.015  # tasks lengthen with the cluster, to reach the driver at 67 a second
MOST_REPLICATES = 2048  # in one task, which bounds the size of its result

_last_split: list[Sample] = []


class Task(NamedTuple):
    """Some pieces of some replicates. ``whole`` if that is all that those samples lack."""

    cell: Cell
    replicates: list[int]
    pieces: list[Piece]
    whole: bool
    stored: dict[int, StoredFits] = {}  # noqa: RUF012 (by replicate)

    def sample(self, study: Study, replicate: int) -> Sample:
        sample = Sample(study, self.cell, replicate, self.stored.get(replicate, {}))
        if self.whole or self.stored:
            return sample
        # The next task is most likely another part of this sample, which is then drawn already.
        last = _last_split[0] if _last_split else None
        if last and last.study is study and (last.cell, last.replicate) == (self.cell, replicate):
            return last
        _last_split[:] = [sample]
        return sample

    def __str__(self) -> str:
        first, last = self.replicates[0], self.replicates[-1]
        replicates = f"replicate={first}" if first == last else f"replicates={first}..{last}"
        where = f"{self.cell.density}-n={self.cell.n}-{replicates}"
        if len(self.pieces) == 1:
            return f"fit-{where}-{self.pieces[0]}"
        return f"sample-{where}" if self.whole else f"sample-{where}-{self.pieces[0]}"


class Report(NamedTuple):
    """What a task returns: results if it was whole, else the outcome of each piece."""

    results: list[Results]
    outcomes: list[Outcome]
    seconds: dict[str, float]  # the mean time of a piece, by its kind


@dataclass
class Graph:
    """Cuts batches into tasks as they are asked for, and joins the samples that it had to split."""

    study: Study
    grouping: Grouping
    workers: int = 1
    seconds: dict[tuple[Cell, str], float] = field(default_factory=dict)
    split: dict[tuple[Cell, int], dict[Piece, Outcome | None]] = field(default_factory=dict)

    def tasks(self, todo: Iterable[PendingBatch]) -> Iterator[Task]:
        for batch in todo:
            cell = batch.cell
            work = pieces(self.study, cell.n, batch.needs, single=self.grouping == "fit")
            start = 0
            while start < batch.replicates.size:
                count = self._whole_samples(cell, work)
                replicates = batch.replicates[start : start + max(count, 1)].tolist()
                stored = batch.stored_fits(self.study, work, replicates)
                task = Task(cell, replicates, work, True, stored)
                yield from [task] if count else self._split(task)
                start += len(replicates)

    def finish(self, task: Task, report: Report) -> list[Results]:
        """The results of the samples that ``task`` completes."""
        for name, seconds in report.seconds.items():
            # The first timing includes a worker's warm-up, so a lower one replaces it at once.
            before = self.seconds.get((task.cell, name), seconds)
            self.seconds[task.cell, name] = min(seconds, (seconds + before) / 2)
        if task.whole:
            return report.results
        key = task.cell, task.replicates[0]
        self.split[key].update(zip(task.pieces, report.outcomes, strict=True))
        if not all(self.split[key].values()):
            return []
        outcomes = {piece: outcome for piece, outcome in self.split.pop(key).items() if outcome}
        return stack([(Sample(self.study, *key), outcomes)])

    def _share(self, cell: Cell, piece: Piece) -> float:
        """The share of a task that ``piece`` fills: more than all of it until it has been timed."""
        target = min(max(SHORTEST_TASK, SECONDS_PER_WORKER * self.workers), LONGEST_TASK)
        timed = self.seconds.get((cell, kind(piece))) if self.grouping == "auto" else None
        return math.inf if timed is None else timed / target

    def _whole_samples(self, cell: Cell, work: list[Piece]) -> int:
        share = sum(self._share(cell, piece) for piece in work)
        return round(1 / max(share, 1 / MOST_REPLICATES))

    def _split(self, whole: Task) -> Iterator[Task]:
        """Smaller tasks for one sample, whose outcomes are then kept in the order of its pieces."""
        self.split[whole.cell, whole.replicates[0]] = dict.fromkeys(whole.pieces)
        group: list[Piece] = []
        filled = 0.0
        for piece in _last_index_first(whole.pieces):
            share = self._share(whole.cell, piece)
            if group and filled + share > 1:
                yield whole._replace(pieces=group, whole=False)
                group, filled = [], 0.0
            group.append(piece)
            filled += share
        yield whole._replace(pieces=group, whole=False)


def _last_index_first(work: list[Piece]) -> Iterator[Piece]:
    """The pieces of each fold, with the last one first.

    A fit of SNP searches all lower degrees that its worker does not remember. While one worker
    makes the whole search for the last, the others get through the low degrees, which are cheap.
    """
    for _, fold in groupby(work, lambda piece: (piece.estimator, piece.fold)):
        *lower, last = fold
        yield from (last, *lower)
