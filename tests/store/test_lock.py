import errno
import fcntl
import shutil
import subprocess
import sys

import pytest
import xarray as xr

import snpexp
from snpexp.store import lock
from snpexp.store.writer import Writer, writing

STUDY = {"densities": ["gaussian"], "n": [20], "replicates": 2, "baselines": "scott", "snp": False}
TRY_TO_WRITE = """
import pathlib, sys
from snpexp.store.lock import claimed
with claimed(pathlib.Path(sys.argv[1])): pass
"""


@pytest.fixture
def store(tmp_path, client):
    snpexp.run(STUDY, tmp_path / "s.zarr", client=client)
    return tmp_path / "s.zarr"


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_second_writer_is_refused_here_and_elsewhere_but_a_reader_is_not(store, client):
    with writing(store):
        with pytest.raises(ValueError, match="in use by another run"):
            snpexp.run(STUDY, store, client=client)
        assert (snpexp.open_results(store).status == 1).all()
        # Neither of those may have let go of the lock.
        other = subprocess.run([sys.executable, "-c", TRY_TO_WRITE, store], capture_output=True)
        assert b"in use by another run" in other.stderr


def test_where_locks_do_not_hold_the_first_writer_stops_for_the_second(store, client, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "lockf", unsupported)
    with pytest.raises(OSError, match="another run has taken over"), writing(store) as first:
        monkeypatch.setattr(lock, "_held_here", set())  # as on another node
        cube = snpexp.run(STUDY | {"replicates": 3}, store, client=client)
        first.reshape(first.ledger)
    xr.testing.assert_identical(snpexp.open_results(store).load(), cube)


@pytest.mark.parametrize("fate", ["deleted", "moved", "started again", "swapped for a copy"])
def test_a_writer_stops_when_the_store_is_no_longer_its_own(store, client, monkeypatch, fate):
    def after_the_change(self, *arguments, **options):
        monkeypatch.undo()
        store.rename(aside := store.with_name("aside.zarr"))
        if fate == "swapped for a copy":
            shutil.copytree(aside, store)
        if fate == "started again":
            shutil.copytree(other, store)
        if fate != "moved":
            shutil.rmtree(aside)
        before.update(contents(store.parent))
        self.write(*arguments, **options)

    before, other = {}, store.with_name("other.zarr")
    snpexp.run(STUDY | {"seed": 1}, other, client=client)
    monkeypatch.setattr(Writer, "write", after_the_change)
    with pytest.raises(OSError, match="moved, deleted or replaced"):
        snpexp.run(STUDY | {"replicates": 3}, store, client=client)
    assert contents(store.parent) == before
    assert store.exists() == (fate not in ("deleted", "moved"))
