import errno
import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from zarr.storage import LocalStore

import snpexp
from snpexp.store import failures, journal, layout
from snpexp.store.writer import Writer, writing
from snpexp.study import stored_fit
from snpexp.study.experiment import read_study
from snpexp.study.manifest import Manifest

pytestmark = pytest.mark.filterwarnings("error")

DATA = Path(__file__).parents[1] / "data"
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
        ("snp_status/c.0.1.0", flip_a_bit),
    ],
)
def test_a_damaged_chunk_reads_as_pending_and_is_recomputed(store, original, client, chunk, harm):
    harm(store / chunk)
    with pytest.warns(match="1 damaged or missing"):
        cube = snpexp.open_results(store).load()
    assert cube.status.values.tolist() == [[[1, 1], [0, 0]]]
    assert not cube[chunk.partition("/")[0]].sel(n=30).fillna(0).any()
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
    def losing(self, batch):
        monkeypatch.undo()
        (store / "mse/c.0.0.0.0").unlink()
        self.write(batch)

    monkeypatch.setattr(Writer, "write", losing)
    assert snpexp.run(STUDY | {"replicates": 3}, store, client=client).mse.notnull().all()


def test_a_full_disk_stops_the_run_and_loses_nothing(store, original, client, monkeypatch):
    async def full(self, key, *rest):
        if key.startswith("cvh"):
            raise OSError(errno.ENOSPC, "No space left on device")
        await write(self, key, *rest)

    write, study = LocalStore.set, STUDY | {"replicates": 3}
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(LocalStore, "set", full)
        snpexp.run(study, store, client=client)
    cube = xr.open_zarr(store).load()
    assert cube.status.values.tolist() == [[[1, 1, 0]] * 2]
    xr.testing.assert_equal(cube.sel(replicate=[0, 1]), original[1])
    assert snpexp.run(study, store, client=client).cvh.notnull().all()


def test_a_second_writer_is_refused_but_a_reader_is_not(store, client):
    with writing(store):
        with pytest.raises(ValueError, match="in use by another run"):
            snpexp.run(STUDY, store, client=client)
        assert (snpexp.open_results(store).status == 1).all()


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
        design = Manifest.of(read_study(densities=densities, snp={"max_K": max_K}, **keys))
        arrays = layout.commit(tmp_path, design).arrays.values()
        assert sum(math.prod(array.cdata_shape) + 1 for array in arrays) < 10_000


def test_a_store_of_format_1_opens_whole():
    """This store is frozen. It was grown once, and has failed and pending cells."""
    store = DATA / "format1.zarr"
    expected = xr.Dataset.from_dict(json.loads((DATA / "format1.json").read_text()))
    for cube in (snpexp.open_results(store), xr.open_zarr(store)):
        xr.testing.assert_equal(cube[list(expected)].load(), expected)
        assert cube.attrs["format_version"] == 1
    assert stored_fit(cube, "gaussian", 30, 1, 2).loglik == expected.loglik[0, 1, 1, 2]
    assert "ValueError: the first point is positive" in failures(store)[0].message
