import errno
import math
import shutil
import subprocess
import sys
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import snpexp
from snpexp.store import journal, shape
from snpexp.store.audit import Audit
from snpexp.store.layout import Layout
from snpexp.store.lock import Claim
from snpexp.store.writer import Writer, writing
from snpexp.study.admission import manifest_of
from snpexp.study.experiment import read_study

pytestmark = pytest.mark.filterwarnings("error")

STUDY = {
    "densities": ["gaussian"],
    "n": [20, 30],
    "replicates": 2,
    "baselines": ["scott"],
    "snp": {"max_K": 1},
}


@pytest.fixture(scope="module")
def original(tmp_path_factory, client):
    path = tmp_path_factory.mktemp("original") / "s.zarr"
    return path, snpexp.run(STUDY, path, client=client)


@pytest.fixture
def store(original, tmp_path):
    return shutil.copytree(original[0], tmp_path / "s.zarr")


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 4
    file.write_bytes(content)


@pytest.mark.parametrize(
    ("chunk", "harm"),
    [
        ("mse/c.0.1.0.0", flip_a_bit),
        ("selected_K/c.0.1.0.0", Path.unlink),
        ("bandwidth/c.0.1.0.0", lambda file: file.write_bytes(b"")),
        ("fingerprint/c.0.1.0", Path.unlink),
        ("records/stamps/c.0.1.0.0", flip_a_bit),
        ("records/stamps/c.0.1.0.0", Path.unlink),
    ],
)
def test_a_damaged_chunk_reads_as_pending_and_is_recomputed(store, original, client, chunk, harm):
    harm(store / chunk)
    with pytest.warns(match="1 damaged or missing"):
        cube = snpexp.open_results(store).load()
    assert cube.status.values.tolist() == [[[1, 1], [0, 0]]]
    assert cube.get(chunk.partition("/")[0], cube.mse).sel(n=30).isnull().all()
    snpexp.run(STUDY, store, client=client)
    xr.testing.assert_identical(xr.open_zarr(store).load(), original[1])


def test_what_follows_from_the_design_is_restored(store, original, client):
    for file in ("n/c.0", "density/c.0", "m3/c.0", "status/c.0.0.0", "mse/zarr.json"):
        flip_a_bit(store / file)
    with pytest.warns(match="damaged"):
        xr.testing.assert_identical(snpexp.open_results(store).load(), original[1])
    snpexp.run(STUDY, store, client=client)
    xr.testing.assert_identical(xr.open_zarr(store, consolidated=False).load(), original[1])


def test_a_chunk_lost_during_a_run_is_not_papered_over(store, client, monkeypatch):
    def losing(self, batch, sequel):
        monkeypatch.undo()
        (store / "mse/c.0.0.0.0").unlink()
        self.write(batch, sequel)

    monkeypatch.setattr(Writer, "write", losing)
    assert snpexp.run(STUDY | {"replicates": 3}, store, client=client).mse.notnull().all()


def test_a_full_disk_stops_the_run_and_loses_nothing(store, original, client, monkeypatch):
    def full(self, file, *rest, **options):
        if file.parent.name == "cvh" and file.name != "zarr.json":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(self, file, *rest, **options)

    write, study = Claim.write, STUDY | {"replicates": 3}
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Claim, "write", full)
        snpexp.run(study, store, client=client)
    cube = xr.open_zarr(store).load()
    assert cube.status.values.tolist() == [[[1, 1, 0]] * 2]
    xr.testing.assert_equal(cube.sel(replicate=[0, 1]), original[1])
    assert snpexp.run(study, store, client=client).cvh.notnull().all()


@pytest.mark.parametrize("name", ["notes.txt", "zarr.json", ""])
def test_a_path_that_holds_something_else_is_left_alone(tmp_path, client, name):
    file = tmp_path / "s.zarr" / name
    file.parent.mkdir(exist_ok=True)
    file.write_text("{}")
    with pytest.raises(ValueError, match="not a store of snpexp"):
        snpexp.run(STUDY, tmp_path / "s.zarr", client=client)
    assert [f for f in tmp_path.rglob("*") if f.is_file()] == [file]


def test_a_torn_line_of_a_journal_costs_only_itself(tmp_path):
    file = tmp_path / "log"
    journal.append(file, [[1], [2.5, "two"]])
    file.write_bytes(file.read_bytes()[:-3])
    journal.append(file, [np.array([0.1 + 0.2])])
    assert list(journal.read(file)) == [[1], [0.1 + 0.2]]


def test_a_million_samples_of_the_paper_take_under_ten_thousand_files(tmp_path):
    densities = ["sv", "orln", "trimodal", "gaussian", "smooth_comb"]
    keys = {"n": [400, 900, 1600, 2500], "replicates": 50_000, "baselines": ["lscv", "best"]}
    for max_K in (24, "sqrt"):
        design = manifest_of(read_study(densities=densities, snp={"max_K": max_K}, **keys))
        arrays = shape.Reshaping(tmp_path, design).new.arrays.values()
        assert sum(20 * math.ceil(50_000 / array.rows) + 1 for array in arrays) < 10_000


def test_an_empty_store_of_the_largest_study_is_counted_in_little_memory(tmp_path):
    study = read_study(densities=["sv", "orln"], n=[400, 900], replicates=5_000_000)
    with writing(tmp_path / "s.zarr", manifest_of(study)):
        tracemalloc.start()
        ledger = Audit(Layout.read(tmp_path / "s.zarr")).ledger
        assert sum(ledger.counts(cell).pending for cell in ledger.runs) == 20_000_000
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 20e6


def test_reading_a_store_imports_no_numba(store):
    read = f"snpexp.open_results({str(store)!r}).load(); snpexp.store.failures({str(store)!r})"
    check = "assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", f"import snpexp, sys; {read}; {check}"], check=True)


def test_any_part_of_a_lazy_cube_reads_as_that_part(store, original):
    cube = snpexp.open_results(store)
    for part in ({"n": 1}, {"replicate": 1, "K": 0}, {"replicate": [1, 0], "fold": slice(2, 5)}):
        xr.testing.assert_identical(cube.isel(part).compute(), original[1].isel(part))


@pytest.mark.parametrize(
    ("opener", "version"), [(snpexp.open_results, 3), (xr.open_zarr, 2), (xr.open_datatree, 3)]
)
def test_a_cube_saved_again_opens_but_cannot_be_resumed(
    store, original, tmp_path, client, opener, version
):
    with warnings.catch_warnings(action="ignore"):  # Zarr's, about consolidated metadata
        cube = opener(store).load()
        cube = cube.drop_encoding() if version == 2 else cube
        cube.to_zarr(tmp_path / "saved.zarr", zarr_format=version)
    xr.testing.assert_equal(snpexp.open_results(tmp_path / "saved.zarr").load(), original[1])
    with pytest.raises(snpexp.InputError, match="another program has saved"):
        snpexp.run(STUDY, tmp_path / "saved.zarr", client=client)
