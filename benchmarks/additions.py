"""What it costs to add a rule or a loss to a finished study, and to make each fit a task."""

import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import psutil

import snpexp
from benchmarks.search import Generator, Row
from benchmarks.timing import PAPER_DENSITIES, wall_time
from snpexp.execution import driver
from snpexp.execution.tasks import Graph, Report, Task
from snpexp.study.pieces import kind

PAPER = {"densities": PAPER_DENSITIES, "n": [400, 900, 1600, 2500], "baselines": ["lscv", "best"]}
RULE = """
import numpy as np
def hq(curves):
    return np.argmin(curves["parameters"] * np.log(np.log(curves["n"])) - curves["loglik"])
"""


def workers_cpu(study: dict, store: Path | None = None, **options: object) -> float:
    """The CPU seconds of a run's two compute processes."""
    seconds, local_cluster = [], driver.local_cluster

    @contextmanager
    def watched(*arguments: object) -> Iterator[object]:
        with local_cluster(*arguments) as cluster:
            yield cluster
            servers = psutil.Process().children()
            seconds.extend(sum(p.cpu_times()[:2]) for server in servers for p in server.children())

    with patch.object(driver, "local_cluster", watched):
        snpexp.run(study, store, workers=2, **options)
    return sum(seconds)


def additions(rng: Generator) -> Iterator[Row]:
    seed = int(rng.integers(10**6))
    with tempfile.TemporaryDirectory() as name:
        folder, study = Path(name), PAPER | {"seed": seed, "replicates": 3}
        whole = workers_cpu(study, folder / "default.zarr")
        added = workers_cpu(study, folder / "default.zarr", losses=["kl"])
        yield Row("adding kl, over the study's CPU", f"{added / whole:.3f}", "0.1")

        # The local search fills a cube of the same size far sooner.
        text = "\n".join(f"{key} = {list(value)}" for key, value in PAPER.items())
        text += '\nreplicates = 100\nsnp.search = "local"\n'
        (file := folder / "study.toml").write_text(text)
        snpexp.run(file, folder / "local.zarr")
        (folder / "mine.py").write_text(RULE)
        file.write_text(text + 'rules = ["mine.py:hq"]')
        seconds = wall_time("-m", "snpexp", "run", file, "--store", folder / "local.zarr")
        file.write_text(text + 'rules = [{ name = "mine.py:hq", label = "again" }]')
        start = time.perf_counter()
        snpexp.run(file, folder / "local.zarr")
        measured = f"{seconds:.1f} s, and {time.perf_counter() - start:.1f} s from Python"
        yield Row("adding a rule to 2,000 samples", measured, "5 s")


def single_fits(rng: Generator) -> Iterator[Row]:
    """The fits time themselves on the clock, so this needs an idle machine."""
    study = {"densities": ["sv", "trimodal"], "n": 900, "seed": int(rng.integers(10**6))}
    finish, in_fits = Graph.finish, Counter[str]()

    def counting(graph: Graph, task: Task, report: Report) -> list:
        each = sum(report.seconds[kind(piece)] for piece in task.pieces)
        in_fits[graph.grouping] += each * len(task.replicates)
        return finish(graph, task, report)

    with patch.object(Graph, "finish", counting):
        grouped, single = (workers_cpu(study, replicates=6, tasks=t) for t in ("auto", "fit"))
    ratios = f"{in_fits['fit'] / in_fits['auto']:.2f} in the fits, {single / grouped:.2f} in all"
    yield Row("--tasks fit on two workers, over the default's CPU", ratios, "2")
