import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import snpexp
from snpexp.families.snp import SNPFamily
from snpexp.store import failures
from snpexp.study import sample

pytestmark = pytest.mark.filterwarnings("error")


def fussy(x):
    if x[0] > 0:
        raise ValueError("the first point is positive")
    return snpexp.density("gaussian")


WHOLE = {
    "densities": ["gaussian", "claw"],
    "n": [20, 30],
    "replicates": 3,
    "families": [{"name": "histogram", "grid": {"bins": [2, 4]}}],
    "baselines": [fussy],
    "snp": {"max_K": 1, "holdout": 0.5},
}
SMALL = {"densities": "gaussian", "n": 20, "replicates": 2, "snp": {"max_K": 1}}


@pytest.fixture(scope="module")
def whole(tmp_path_factory, client):
    path = tmp_path_factory.mktemp("whole") / "whole.zarr"
    snpexp.run(WHOLE, path, client=client)
    return path


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def assert_same(store, whole):
    for family, cube in snpexp.open_all(whole).items():
        xr.testing.assert_identical(snpexp.open_results(store, family), cube)
    xr.testing.assert_identical(xr.open_zarr(store), xr.open_zarr(whole))
    assert failures(store) == failures(whole) != []


def test_the_parts_of_a_study_share_out_its_samples_and_merge_into_it(command, client, whole):
    parts = [snpexp.run(WHOLE, f"{i}.zarr", client=client, part=f"{i}/5") for i in range(1, 6)]
    assert (sum(part.status for part in parts) == 1).all()
    assert {int(part.status.sum()) for part in parts} == {2, 3}
    before = contents(".")
    merged = command("merge", *(f"{i}.zarr" for i in range(1, 6)), "--out", "../all.zarr")
    assert "12 samples done, 0 pending" in merged.stdout
    assert contents(".") == before
    assert_same("../all.zarr", whole)
    assert command("diff", "../all.zarr", whole).returncode == 0


@pytest.mark.parametrize(
    "halves",
    [
        ({"densities": ["gaussian"]}, {"densities": ["claw"]}),
        ({"n": [30]}, {"n": [20], "replicates": 3}),
        ({"families": [], "replicates": 3}, {"snp": False, "holdout": 0.5, "baselines": []}),
        ({"replicates": 2}, {}),
    ],
)
def test_other_designs_merge_into_the_whole(command, client, whole, halves):
    for name, half in zip("ab", halves, strict=True):
        snpexp.run(WHOLE | half, f"{name}.zarr", client=client)
    assert command("merge", "a.zarr", "b.zarr", "--out", "all.zarr").returncode == 0
    assert_same("all.zarr", whole)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"seed": 1}, "seed = 1, not 0"),
        ({"snp": {"max_K": 2}}, 'has searched other indices of "snp"'),
        ({"snp": {"max_K": 1, "search": "local"}}, 'snp.search = "local", not "default"'),
        ("revision", 'has revision 99 of "snp"'),
        ("numbers", "conflicts with the stores before it: for gaussian, n = 20, replicate 0"),
    ],
)
def test_a_mixture_or_a_conflict_is_refused(command, client, monkeypatch, change, reason):
    snpexp.run(SMALL, "a.zarr", client=client)
    if change == "revision":
        monkeypatch.setattr(SNPFamily, "revision", 99)
    if change == "numbers":
        monkeypatch.setattr(sample.losses, "mse", lambda *_: 0.5)
    snpexp.run(SMALL | (change if isinstance(change, dict) else {}), "b.zarr", client=client)
    done = command("merge", "a.zarr", "b.zarr", "--out", "all.zarr")
    assert done.returncode == 2 and reason in done.stderr
    assert sorted(path.name for path in Path().iterdir()) == ["a.zarr", "b.zarr"]
    differences = command("diff", "a.zarr", "b.zarr")
    assert differences.returncode == 1
    if change == "numbers":
        assert differences.stdout.startswith("fold_mse: differs in 2 samples, by up to a relative")


def test_diff_names_missing_samples_once_and_still_compares_the_rest(command, client, monkeypatch):
    snpexp.run(SMALL, "all.zarr", client=client)
    snpexp.run(SMALL, "half.zarr", client=client, part="1/2")
    missing = "status: pending against done in 1 sample (gaussian, n = 20, replicate 1)\n"
    done = command("diff", "half.zarr", "all.zarr")
    assert (done.returncode, done.stdout) == (1, missing)

    monkeypatch.setattr(sample.losses, "mse", lambda *_: 0.5)
    snpexp.run(SMALL, "other.zarr", client=client, part="1/2")
    found = command("diff", "other.zarr", "all.zarr").stdout
    assert found.startswith(f"{missing}fold_mse: differs in 1 sample, by up to a relative")


def test_a_part_that_was_damaged_on_its_way_is_named(command, client):
    snpexp.run(SMALL, "sent.zarr", client=client)
    next(Path("sent.zarr/mse").glob("c.*")).write_bytes(b"cut short")
    merge = [sys.executable, "-m", "snpexp", "merge", "sent.zarr", "--out", "all.zarr"]
    done = subprocess.run(merge, capture_output=True, text=True, check=True)
    assert "0 samples done, 2 pending" in done.stdout
    (note,) = done.stderr.splitlines()
    assert note.startswith("snpexp: sent.zarr has 1 damaged or missing block of results")
    with pytest.warns(match="sent.zarr has 1 damaged"):
        command("diff", "all.zarr", "sent.zarr")


def test_a_store_of_format_1_merges_whole_and_no_input_is_overwritten(command):
    old = shutil.copytree(Path(__file__).parents[1] / "data/format1.zarr", "old.zarr")
    assert command("merge", old, old, "--out", "new.zarr").returncode == 0
    before, after = snpexp.open_results(old), snpexp.open_results("new.zarr")
    xr.testing.assert_equal(after[list(before)], before)
    assert np.nanmax(after.parameters) == 4
    for out in ("old.zarr", "old.zarr/inside"):
        assert command("merge", old, "--out", out).returncode == 2


def test_combinations_that_no_store_has_are_pending(command, client):
    snpexp.run(SMALL, "a.zarr", client=client)
    snpexp.run(SMALL, "b.zarr", client=client, densities="claw", n=30)
    assert "4 samples done, 4 pending" in command("merge", "a.zarr", "b.zarr", "--out", "c").stdout


@pytest.mark.parametrize("part", ["0/2", "3/2", "1", "a/b", "1/0"])
def test_a_part_that_does_not_exist_is_refused(part):
    with pytest.raises(snpexp.InputError, match="part must be I/N"):
        snpexp.run(SMALL, part=part)
