"""The task graph: pieces of work, grouped lazily into tasks of a measured length."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from snpexp.store.ledger import Ledger
from snpexp.study.design import Study
from snpexp.study.manifest import Cell
from snpexp.study.sample import Outcome, Piece, Results, Sample, pieces
from snpexp.study.schema import SNP

Grouping = Literal["auto", "fit"]

SHORTEST_TASK = 1.0  # seconds; Dask's few milliseconds a task are then under 1%
LONGEST_TASK = 15.0  # so that a kill loses little
SECONDS_PER_WORKER = 0.015  # tasks lengthen with the cluster, to reach the driver at 67 a second
MOST_REPLICATES = 2048  # in one task, which bounds the size of its result
# The replicates go in up to this many rounds over all cells, so that a partial cube is balanced,
# but in no rounds so small that writing them costs much.
ROUNDS, LEAST_ROUND = 8, 25


class Lot(NamedTuple):
    """Replicates of a cell that lack the same estimators."""

    cell: Cell
    estimators: tuple[str, ...]
    replicates: np.ndarray


class Task(NamedTuple):
    """Some pieces of some replicates. ``whole`` if that is all that those samples lack."""

    cell: Cell
    replicates: list[int]
    pieces: list[Piece]
    whole: bool

    def sample(self, study: Study, replicate: int) -> Sample:
        return Sample(study, self.cell, replicate)

    def __str__(self) -> str:
        first, last = self.replicates[0], self.replicates[-1]
        replicates = f"replicate={first}" if first == last else f"replicates={first}..{last}"
        kind = "sample" if self.pieces[1:] else "fit"
        what = "" if self.whole and self.pieces[1:] else f"-{self.pieces[0]}"
        return f"{kind}-{self.cell.density}-n={self.cell.n}-{replicates}{what}"


class Report(NamedTuple):
    """What a task returns: results if it was whole, else the outcome of each piece."""

    results: list[Results]
    outcomes: list[Outcome]
    seconds: dict[str, float]  # the mean time of a piece, by its kind


def kind(piece: Piece) -> str:
    """Pieces of one kind cost about the same in one cell."""
    return f"{SNP} {piece.fold.kind}" if piece.estimator == SNP else piece.estimator


def lots(ledger: Ledger) -> list[Lot]:
    """All that the store lacks, in the order to compute it."""
    replicates = ledger.manifest.asked["replicates"]
    stride = max(LEAST_ROUND, math.ceil(replicates / ROUNDS))
    found = []
    for start in range(0, replicates, stride):
        for d, i in ledger.cells():
            todo = ledger.todo(d, i, slice(start, start + stride))
            while (rows := np.flatnonzero(todo.any(axis=1))).size:
                lacking = todo[rows[0]].copy()
                alike = (todo == lacking).all(axis=1)
                names = tuple(np.array(ledger.estimators)[lacking].tolist())
                found.append(Lot(ledger.cell(d, i), names, start + np.flatnonzero(alike)))
                todo[alike] = False
    return found


def stack(samples: Iterable[tuple[Sample, Mapping[Piece, Outcome]]]) -> list[Results]:
    """The results of samples of one cell, from the outcomes of all pieces of each estimator."""
    assembled: dict[str, dict[int, Outcome]] = defaultdict(dict)
    for sample, outcomes in samples:
        for estimator in dict.fromkeys(piece.estimator for piece in outcomes):
            own = {
                piece: found for piece, found in outcomes.items() if piece.estimator == estimator
            }
            assembled[estimator][sample.replicate] = sample.assemble(own)
    return [Results.stack(sample.cell, name, outcomes) for name, outcomes in assembled.items()]


@dataclass
class Graph:
    """Cuts lots into tasks as they are asked for, and joins the samples that it had to split."""

    study: Study
    grouping: Grouping
    workers: int = 1
    seconds: dict[tuple[Cell, str], float] = field(default_factory=dict)
    split: dict[tuple[Cell, int], tuple[int, dict[Piece, Outcome]]] = field(default_factory=dict)

    def tasks(self, todo: Iterable[Lot]) -> Iterator[Task]:
        single = self.grouping == "fit"
        for cell, estimators, replicates in todo:
            work = [p for name in estimators for p in pieces(self.study, cell, name, single)]
            start = 0
            while start < replicates.size:
                if count := self._whole_samples(cell, work):
                    yield Task(cell, replicates[start : start + count].tolist(), work, True)
                else:
                    yield from self._split(cell, int(replicates[start]), work)
                start += max(count, 1)

    def finish(self, task: Task, report: Report) -> list[Results]:
        """The results of the samples that ``task`` completes."""
        for name, seconds in report.seconds.items():
            # The first timing includes a worker's warm-up, so a lower one replaces it at once.
            before = self.seconds.get((task.cell, name), seconds)
            self.seconds[task.cell, name] = min(seconds, (seconds + before) / 2)
        if task.whole:
            return report.results
        key = task.cell, task.replicates[0]
        count, outcomes = self.split[key]
        outcomes.update(zip(task.pieces, report.outcomes, strict=True))
        if len(outcomes) < count:
            return []
        del self.split[key]
        return stack([(Sample(self.study, *key), outcomes)])

    def _share(self, cell: Cell, piece: Piece) -> float:
        """The share of a task that ``piece`` fills: more than all of it until it has been timed."""
        target = min(max(SHORTEST_TASK, SECONDS_PER_WORKER * self.workers), LONGEST_TASK)
        timed = self.seconds.get((cell, kind(piece))) if self.grouping == "auto" else None
        return math.inf if timed is None else timed / target

    def _whole_samples(self, cell: Cell, work: list[Piece]) -> int:
        share = sum(self._share(cell, piece) for piece in work)
        return round(1 / max(share, 1 / MOST_REPLICATES))

    def _split(self, cell: Cell, replicate: int, work: list[Piece]) -> Iterator[Task]:
        self.split[cell, replicate] = len(work), {}
        group: list[Piece] = []
        filled = 0.0
        for piece in work:
            share = self._share(cell, piece)
            if group and filled + share > 1:
                yield Task(cell, [replicate], group, False)
                group, filled = [], 0.0
            group.append(piece)
            filled += share
        yield Task(cell, [replicate], group, False)
