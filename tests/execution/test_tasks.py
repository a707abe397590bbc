from itertools import islice

import numpy as np
import pytest
from distributed import get_task_stream

import snpexp
from snpexp.execution import inflight, loop, worker
from snpexp.execution.pending import PendingBatch
from snpexp.execution.tasks import Graph
from snpexp.store.manifest import Cell
from snpexp.store.slots import Measurement
from snpexp.study.experiment import read_study
from snpexp.study.pieces import kind, pieces

CELL = Cell("sv", 100)
NEEDS = (Measurement("snp", "fit"), (0, 1, 2)), (Measurement("snp", "folds", "", 0.1), (0, 1, 2))
STUDY = {"densities": ["sv"], "n": [100], "replicates": 1, "snp": {"max_K": 2}}


def first_tasks(seconds_a_fold, workers=1, count=3):
    graph = Graph(read_study(STUDY), "auto", workers)
    if seconds_a_fold:
        graph.seconds = {(CELL, kind(p)): seconds_a_fold for p in pieces(graph.study, 100, NEEDS)}
    tasks = graph.tasks([PendingBatch(CELL, NEEDS, np.arange(10**6))])
    return [(len(task.replicates), len(task.pieces)) for task in islice(tasks, count)]


def test_tasks_take_about_a_second_and_lengthen_with_the_cluster():
    assert first_tasks(0.01) == [(9, 11)] * 3
    assert first_tasks(0.01, workers=1000) == [(136, 11)] * 3


def test_the_folds_of_a_large_or_untimed_sample_run_in_parallel():
    assert first_tasks(0.24) == [(1, 4), (1, 4), (1, 3)]
    assert first_tasks(30) == first_tasks(None) == [(1, 1)] * 3


def test_each_fit_is_a_task_with_a_readable_key(client):
    with get_task_stream(client) as stream:
        snpexp.run(STUDY, client=client, tasks="fit")
    keys = {entry["key"].rpartition("-")[0] for entry in stream.data}
    assert len(keys) == 3 * 11
    assert {
        "fit-sv-n=100-replicate=0-K=2-full",
        "fit-sv-n=100-replicate=0-K=0-fold=9-holdout=0.1",
    } < keys


def test_the_window_of_tasks_is_bounded(client, monkeypatch):
    def watched(self, task):
        submit(self, task)
        in_flight.append(len(self))

    submit, in_flight = inflight.InFlightTasks.submit, []
    monkeypatch.setattr(inflight.InFlightTasks, "submit", watched)
    snpexp.run(STUDY, client=client, tasks="fit")
    assert max(in_flight) == loop.TASKS_PER_WORKER


def test_a_worker_of_another_release_is_refused(client, tmp_path, monkeypatch):
    def from_the_past(wanted, *rest):
        return compute("snpexp 0.0.1", *rest)

    compute = worker.compute
    monkeypatch.setattr(inflight, "compute", from_the_past)
    with pytest.raises(OSError, match=r"this run has snpexp 0\.0\.1"):
        snpexp.run(STUDY, tmp_path / "s.zarr", client=client)
    assert not snpexp.open_results(tmp_path / "s.zarr").status.any()
