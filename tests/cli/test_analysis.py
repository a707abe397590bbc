import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest
import xarray as xr

import snpexp
from snpexp.analysis import figures

STUDY = """
densities = ["trimodal", "own.py:truth"]
n = [60]
replicates = 3
[snp]
max_K = 2
"""


@pytest.fixture(scope="module")
def store(client, tmp_path_factory):
    """A finished study whose user's code would now fail, were anything to run it."""
    folder = tmp_path_factory.mktemp("study")
    (folder / "study.toml").write_text(STUDY)
    (folder / "own.py").write_text("from scipy import stats\ntruth = stats.logistic()\n")
    snpexp.run(folder / "study.toml", store=folder / "study.zarr", client=client)
    (folder / "own.py").write_text("raise SystemExit(9)\n")
    return folder / "study.zarr"


def test_summary_prints_and_writes_the_cubes_numbers(command, store):
    printed = command("summary", store, "--se", "0.001").stdout
    assert "Mean MSE over the oracle's" in printed
    assert "A standard error of 0.001 in the mean MSE takes about" in printed
    command("summary", store, "--csv", "out", "--loss", "l1")
    saved = pd.read_csv("out/l1.csv", index_col=["density", "estimator"])
    cell = xr.open_zarr(store).sel(density="trimodal", n=60).load()
    expected = cell.l1.sel(K=cell.selected_K.sel(rule="cvh").astype(int)).mean()
    assert saved.estimate["trimodal", "cvh"] == pytest.approx(float(expected))


def test_report_draws_the_papers_figures(command, store, monkeypatch):
    def save_one_pixel(figure, png, pdf):  # the page's own tests write real files
        plt.imsave(png, [[0]])
        plt.close(figure)

    monkeypatch.setattr(figures, "save", save_one_pixel)
    options = ["--replicate", "2", "--estimators", "cvh", "--name", "cvh=Hold-out CV"]
    result = command("report", store, *options)
    assert result.returncode == 0
    for name in ("figure1-densities", "figure4-trimodal", "figure5-trimodal-fits"):
        assert f"{name}.png" in result.stdout
    page = (store.parent / "study-report" / "index.html").read_text(encoding="utf-8")
    assert "Replicate 2" in page
    assert "numpy = " in page
    assert "Hold-out CV" in page
    assert 'figure1-densities, for own.py:truth: "own.py:truth" is own code' in result.stdout


def test_summary_reads_format_1_without_numba_and_says_what_it_lacks():
    old = Path(__file__).parents[1] / "data" / "format1.zarr"
    command = [sys.executable, "-X", "importtime", "-m", "snpexp", "summary", old]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "cv_loglik: NaN on" in result.stdout and "format 1" in result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "xarray" in imported and not {"numba", "matplotlib"} & imported


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_summary_reads_cubes_that_xarray_joined_and_saved(command, store):
    cube = snpexp.open_results(store).load().drop_attrs()
    other_seed = cube.assign(fingerprint=cube.fingerprint + 1)
    xr.concat([cube, other_seed], "replicate", data_vars="all").to_zarr("joined.zarr")
    command("summary", "joined.zarr", "--csv", "out", "--estimators", "cvh,bic")
    saved = pd.read_csv("out/mse.csv")
    assert saved.estimator.tolist() == ["cvh", "bic"] * 2 and (saved.replicates == 6).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["summary", "--loss", "l2"], 'unknown loss "l2"'),
        (["summary", "--estimators", "cvh,cvx"], 'unknown estimator "cvx"'),
        (["summary", "--name", "cvx=Mine"], 'unknown label "cvx"'),
        (["summary", "--name", "Mine"], "takes LABEL=TEXT"),
        (["summary", "--se", "0"], "must be positive"),
        (["report", "--replicate", "3"], "replicates 0 to 2"),
        (["report", "--out", __file__], "is a file or a store"),
    ],
)
def test_bad_options_exit_with_2(command, store, arguments, message):
    result = command(*arguments, store)
    assert result.returncode == 2
    assert message in result.stderr
