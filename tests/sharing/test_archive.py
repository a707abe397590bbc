import os
import shutil
import tomllib
import zipfile
from pathlib import Path

import pytest
import xarray as xr
import zarr

import snpexp
from snpexp import analysis
from snpexp.study import sample

STUDY = """
densities = ["gaussian"]
n = [20]
replicates = 2
baselines = ["scott", "../code/mine.py:normal"]
snp = { max_K = 1, holdout = 0.5 }
"""
MINE = """
import os
from scipy import stats
from widths import WIDTH
os.environ["MINE_HAS_RUN"] = "yes"
def normal(x):
    return stats.norm(x.mean(), WIDTH)
"""


@pytest.fixture(autouse=True)
def short_report(monkeypatch):
    """The report has tests of its own, and takes seconds."""

    def report(_, folder, title):
        folder.mkdir()
        (folder / "index.html").write_text(title)

    monkeypatch.setattr(analysis, "report", report)
    monkeypatch.setenv("MINE_HAS_RUN", "")


@pytest.fixture
def package(command, client):
    files = {"study/s.toml": STUDY, "code/mine.py": MINE, "code/widths.py": "WIDTH = 2"}
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    snpexp.run("study/s.toml", "s.zarr", client=client)
    assert "--experiment" in command("archive", "s.zarr", "--out", "p.zip").stderr
    assert command("archive", "s.zarr", "--out", "p.zip", "--experiment", "study/s.toml").stdout
    for folder in ("study", "code"):
        shutil.rmtree(folder)
    os.environ["MINE_HAS_RUN"] = ""
    return Path("p.zip")


def test_a_package_reproduces_its_study_from_its_own_files(package, command, client):
    zipfile.ZipFile(package).extractall("unpacked")
    assert "snpexp run study/experiment.toml" in Path("unpacked/README.md").read_text()
    assert Path("unpacked/report/index.html").read_text() == "p"
    pins = Path("unpacked/requirements.txt").read_text().split()
    assert {f"snpexp=={snpexp.__version__}", f"xarray=={xr.__version__}"} < set(pins)
    snpexp.run("unpacked/study/experiment.toml", "again.zarr", client=client)
    assert command("diff", "unpacked/results.zarr", "again.zarr").returncode == 0


def test_commands_read_a_package_without_running_its_code(package, command):
    xr.testing.assert_identical(snpexp.open_results(package), snpexp.open_results("s.zarr"))
    cell = "--density", "gaussian", "--n", "20", "--replicate", "1"
    for name, *rest in (["status"], ["summary"], ["replay", *cell], ["diff", "s.zarr"]):
        assert command(name, package, *rest).returncode == 0
    verified = command("verify", package)
    assert verified.returncode == 0 and "add --run-code" in verified.stdout
    assert not os.environ["MINE_HAS_RUN"]
    verified = command("verify", package, "--run-code")
    assert verified.stdout == "Checked 2 samples, and computed 2 again.\nAll agree.\n"
    assert os.environ["MINE_HAS_RUN"]


def test_a_store_without_own_code_gives_its_own_experiment_file(command, client):
    study = {"densities": ["sv", {"name": "t", "df": 4}], "n": [20, 30], "replicates": 1, "seed": 2}
    study |= {"families": {"name": "histogram", "grid": {"bins": [3]}}, "baselines": "chiu"}
    study |= {"losses": {"name": "quantile", "p": 0.1}, "snp": {"max_K": "sqrt", "holdout": 0.3}}
    snpexp.run(study, "s.zarr", client=client)
    assert not command("archive", "s.zarr", "--out", "p.zip").stderr
    written = tomllib.loads(zipfile.ZipFile("p.zip").read("experiment.toml").decode())
    snpexp.run(written, "again.zarr", client=client)
    assert command("diff", "p.zip", "again.zarr").returncode == 0


def test_that_file_keeps_the_sweeps_and_leaves_out_what_a_grid_has_lost(command, client):
    densities = [
        {"name": "t", "label": "heavy", "sweep": {"df": [3, 4.5]}},
        {"name": "t", "loc": 2, "sweep": {"df": [3], "scale": [1, 2]}},
    ]
    study = {"densities": densities, "n": [20], "replicates": 1, "snp": False}
    for bins in ([2, 3, 4], [2, 4]):
        study["families"] = {"name": "histogram", "grid": {"bins": bins}}
        first = snpexp.run(study, "s.zarr", client=client)
    assert command("archive", "s.zarr", "--out", "p.zip").returncode == 0
    written = tomllib.loads(zipfile.ZipFile("p.zip").read("experiment.toml").decode())
    again = snpexp.run(written, "again.zarr", client=client)
    for name in ("df", "scale"):
        xr.testing.assert_equal(again[name], first[name])
    first, again = (snpexp.open_all(path)["histogram"] for path in ("s.zarr", "again.zarr"))
    assert again.bins.values.tolist() == [2, 4]
    xr.testing.assert_equal(again.selected_bins, first.selected_bins)


def test_verify_notices_an_edit_a_damaged_chunk_and_other_results(command, client, monkeypatch):
    snpexp.run(tomllib.loads(STUDY) | {"baselines": []}, "s.zarr", client=client)
    for name in ("edited", "damaged", "relabelled", "failed"):
        shutil.copytree("s.zarr", name)
    zarr.open_array("edited/mse")[0, 0, 1, 1] *= 0.999
    zarr.open_array("relabelled/n")[0] = 999
    zarr.open_array("failed/status")[0, 0, 0] = 2
    Path("damaged/m3/c.0").write_bytes(b"0" * 20)
    for name in ("edited", "damaged", "relabelled", "failed"):
        assert command("verify", name, "--sample", "0").returncode == 1
    assert command("verify", "s.zarr").returncode == 0
    monkeypatch.setattr(sample.losses, "mse", lambda *_: 0.5)
    done = command("verify", "s.zarr", "--sample", "1")
    assert done.returncode == 1 and "gives other results for snp" in done.stdout
