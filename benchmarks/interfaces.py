"""Start-up, parallel speed-up, and each public function and command on small and large input."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import snpexp
from benchmarks.search import Generator, Row
from benchmarks.timing import timed, wall_time
from snpexp.execution.pending import whole_batches
from snpexp.store.ledger import Ledger
from snpexp.store.slots import Slots
from snpexp.study.admission import manifest_of
from snpexp.study.design import Study
from snpexp.study.experiment import read_study
from snpexp.study.pieces import pieces
from snpexp.study.sample import Sample

FIRST_FIT = "import snpexp, numpy; snpexp.fit(numpy.random.normal(size=500), 8)"
OWN_STUDY = 'densities = ["own.py:truth"]\nbaselines = ["own.py:bars"]\nreplicates = 2\n'
OWN_CODE = """
import numpy, scipy.stats
truth = scipy.stats.gamma(3)
def normal(x, h): return scipy.stats.norm(x.mean(), h * x.std())
def peak(estimate, truth): return abs(estimate.pdf(0.0) - truth.pdf(0.0))
def bars(x): return scipy.stats.rv_histogram(numpy.histogram(x, "auto"))
"""
command = partial(wall_time, "-m", "snpexp")


def study_file(folder: str, rng: Generator, replicates: int, max_K: int) -> Path:
    path = Path(folder) / f"study{replicates}.toml"
    path.write_text(
        f'seed = {rng.integers(10**6)}\ndensities = ["sv", "trimodal"]\nn = [400, 900]\n'
        f'replicates = {replicates}\nbaselines = ["lscv", "best"]\n[snp]\nmax_K = {max_K}\n'
    )
    return path


def start_up(rng: Generator) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        cold, warm = (wall_time("-c", FIRST_FIT, env=environment, repeats=n) for n in (1, 3))
    yield Row("snpexp --help", f"{command('--help', repeats=3):.2f} s", "0.3 s")
    yield Row("import and first fit", f"{warm:.2f} s", "1.5 s")
    yield Row("the same, with the first compilation", f"{cold:.0f} s", "30 s")


def workers(rng: Generator) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        study = study_file(folder, rng, 100, 24)
        one, two = (
            command("run", study, "--store", f"{folder}/{n}.zarr", "--workers", n) for n in (1, 2)
        )
    yield Row(f"2 workers against 1, which takes {one:.0f} s", f"{one / two:.2f}x", "1.8x")


def functions(rng: Generator) -> Iterator[Row]:
    """CPU time at n = 100 and n = 10⁶."""
    from snpexp.sklearn import SNPDensity

    truth = snpexp.density("trimodal")
    samples = [truth.rvs(n, rng) for n in (100, 10**6)]
    fit = snpexp.fit(truth.rvs(1000, rng), 12)
    calls = {
        "fit(x, 8)": lambda x: snpexp.fit(x, 8),
        "fit_path(x, 24)": lambda x: snpexp.fit_path(x, 24),
        "select(x, 24)": lambda x: snpexp.select(x, 24),
        "SNPDensity().fit(x)": lambda x: SNPDensity().fit(x[:, None]),
        'bandwidth(x, "lscv")': lambda x: snpexp.bandwidth(x, "lscv"),
        "density.rvs(n)": lambda x: truth.rvs(x.size, rng),
        "fit.pdf(x)": fit.pdf,
        "fit.cdf(x)": fit.cdf,
        "fit.score(x)": fit.score,
        "fit.rvs(n), through ppf": lambda x: fit.rvs(x.size, rng),
    }
    for name, call in calls.items():
        small, large = (timed(partial(call, x), 2) for x in samples)
        yield Row(f"{name}, n = 100 and 10⁶", f"{small * 1e3:.3g} ms, {large:.2g} s")


def study_parts(rng: Generator) -> Iterator[Row]:
    """The CPU time that each kind of entry takes of one sample, at n = 100 and n = 100,000."""
    with tempfile.TemporaryDirectory() as folder:
        (own := Path(folder) / "own.py").write_text(OWN_CODE)
        grid = {"name": f"{own}:normal", "label": "own", "grid": {"h": [2, 1, 0.5]}}
        losses = ["kl", {"name": "quantile", "p": 0.01}, {"name": f"{own}:peak", "label": "peak"}]
        entries = {
            "SNP": {"snp": True},
            "SNP with kl, quantile and an own loss": {"snp": True, "losses": losses},
            'SNP with search = "local"': {"snp": {"search": "local"}},
            **{name: {"families": name} for name in ("histogram", "mixture", "spline")},
            "an own family with three values": {"families": grid},
            **{name: {"baselines": name} for name in ("blend", "snp_blend")},
        }
        for title, keys in entries.items():
            design = {"densities": "trimodal", "replicates": 1, "snp": False} | keys
            design["seed"] = int(rng.integers(10**6))
            small, large = (
                one_sample(read_study(design, n=n), r) for n, r in ((100, 2), (10**5, 1))
            )
            yield Row(f"{title}, n = 100 and 100,000", f"{small:.2g} s, {large:.2g} s")


def one_sample(study: Study, repeats: int) -> float:
    (batch,) = whole_batches(Ledger.empty(Slots(manifest_of(study))), None)
    work = pieces(study, batch.cell.n, batch.needs)
    return timed(lambda: list(map(Sample(study, batch.cell, 0).compute, work)), repeats)


def commands(rng: Generator) -> Iterator[Row]:
    """Time on the clock, start-up included."""
    with tempfile.TemporaryDirectory() as folder:
        for n in (100, 10**6):
            np.savetxt(data := f"{folder}/data.csv", snpexp.density("trimodal").rvs(n, rng))
            plain, plot = command("fit", data), command("fit", data, "--plot", f"{data}.png")
            yield Row(f"snpexp fit, n = {n:,}", f"{plain:.1f} s, with --plot {plot:.1f} s")
            (own := Path(folder) / f"own{n}.toml").write_text(f"{OWN_STUDY}n = [{n}]")
            (Path(folder) / "own.py").write_text(OWN_CODE)
            seconds = command("run", own, "--store", own.with_suffix(".zarr"))
            yield Row(
                f"snpexp run, own density and estimator, 2 samples of {n:,}", f"{seconds:.1f} s"
            )
        for replicates in (1, 250):
            study = study_file(folder, rng, replicates, 6)
            store = study.with_suffix(".zarr")
            cell = ["--density", "sv", "--n", 400, "--replicate", 0]
            calls = {
                "plan": ["plan", study],
                "run": ["run", study, "--store", store],
                "run again": ["run", study, "--store", store],
                "status": ["status", store],
                "replay": ["replay", store, *cell],
                "summary": ["summary", store],
                "report": ["report", store, "--out", f"{folder}/report{replicates}"],
                "merge": ["merge", store, store, "--out", f"{store}-merged"],
                "diff": ["diff", store, f"{store}-merged"],
                "archive": ["archive", store, "--out", f"{store}.zip"],
                "verify": ["verify", f"{store}.zip"],
            }
            seconds = (f"{name} {command(*call, cwd=folder):.1f}" for name, call in calls.items())
            yield Row(f"seconds for {4 * replicates:,} samples, K ≤ 6", ", ".join(seconds))
