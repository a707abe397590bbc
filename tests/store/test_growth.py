import os
import shutil
from collections import Counter

import numpy as np
import pytest
import xarray as xr

import snpexp
from snpexp import analysis
from snpexp.analysis.tables import tables
from snpexp.execution.driver import prepared
from snpexp.store import layout
from snpexp.study import design, manifest
from snpexp.study.experiment import read_study
from snpexp.study.sample import Sample

pytestmark = pytest.mark.filterwarnings("error")

SMALL = {
    "densities": ["gaussian"],
    "n": [30],
    "replicates": 2,
    "baselines": ["scott"],
    "snp": {"max_K": 2},
}
GROWTH = {
    "densities": ["bimodal", "gaussian"],
    "n": [30, 25],
    "replicates": 3,
    "baselines": ["chiu", "scott"],
    "snp": {"max_K": 4},
}


@pytest.fixture(scope="module")
def original(tmp_path_factory, client):
    path = tmp_path_factory.mktemp("original") / "s.zarr"
    snpexp.run(SMALL, path, client=client)
    return path


@pytest.fixture
def store(original, tmp_path):
    return shutil.copytree(original, tmp_path / "s.zarr")


@pytest.fixture(scope="module")
def grown(client):
    return snpexp.run(GROWTH, client=client)


@pytest.fixture
def computed(monkeypatch):
    """How many samples each estimator is asked to do."""
    counts, assemble = Counter(), Sample.assemble

    def counting(self, outcomes):
        counts[next(iter(outcomes)).estimator] += 1
        return assemble(self, outcomes)

    monkeypatch.setattr(Sample, "assemble", counting)
    return counts


def files(store):
    return {f: f.stat().st_mtime_ns for f in store.rglob("*") if f.is_file() and f.name != "lock"}


def test_growing_step_by_step_computes_only_what_is_new(store, client, grown, computed):
    study = dict(SMALL)
    for key, new in [
        ("snp", {"snp": 2}),
        ("n", {"snp": 2, "scott": 2}),
        ("baselines", {"chiu": 4}),
        ("densities", {"snp": 4, "scott": 4, "chiu": 4}),
        ("replicates", {"snp": 4, "scott": 4, "chiu": 4}),
    ]:
        study[key] = GROWTH[key]
        computed.clear()
        cube = snpexp.run(study, store, client=client)
        assert computed == new
    xr.testing.assert_identical(cube, grown)
    xr.testing.assert_identical(xr.open_zarr(store).load(), grown)
    assert xr.open_zarr(store).sel(n=slice(20, 27)).n.values.tolist() == [25]


def test_replicates_can_outgrow_their_chunks(tmp_path, client, monkeypatch):
    monkeypatch.setattr(layout, "LEAST_ROWS", 2)
    monkeypatch.setattr(layout, "MOST_ROWS", 4)
    for replicates in (2, 3, 9):
        study = SMALL | {"snp": False, "replicates": replicates}
        cube = snpexp.run(study, tmp_path / "s.zarr", client=client)
    xr.testing.assert_identical(cube, snpexp.run(study, client=client))
    assert len(list((tmp_path / "s.zarr/bandwidth").glob("*0"))) == 3


def test_snp_can_join_a_study_of_baselines(tmp_path, client, original):
    snpexp.run(SMALL | {"snp": False}, tmp_path / "s.zarr", client=client)
    cube = snpexp.run(SMALL, tmp_path / "s.zarr", client=client)
    xr.testing.assert_identical(cube, snpexp.open_results(original).load())


def test_reordering_changes_nothing_and_removing_deletes_nothing(tmp_path, client, grown, computed):
    store = tmp_path / "s.zarr"
    snpexp.run(GROWTH, store, client=client)
    before, _ = files(store), computed.clear()
    reordered = {key: GROWTH[key][::-1] for key in ("densities", "n", "baselines")}
    snpexp.run(GROWTH | reordered, store, client=client)
    assert files(store) == before
    xr.testing.assert_equal(snpexp.run(SMALL, store, client=client), grown)
    assert not computed


def test_a_growth_cut_off_at_any_write_leaves_a_true_cube(original, tmp_path, client, grown):
    before, replace, moments = xr.open_zarr(original).load(), os.replace, []

    def photographing(source, target):
        replace(source, target)
        # Every write that can change what a reader sees; the others are in the fault campaign.
        if target.parent.name in ("s.zarr", "status", "snp_status", "selected_K", "n"):
            moments.append(shutil.copytree(store, tmp_path / f"{len(moments)}.zarr"))

    store = shutil.copytree(original, tmp_path / "s.zarr")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout.Path, "replace", photographing)
        snpexp.run(GROWTH, store, client=client)
    assert len(moments) > 10
    for moment in moments:
        cube = xr.open_zarr(moment, chunks=None)[
            ["status", "mse", "selected_K", "bandwidth"]
        ].load()
        truth = (before if cube.sizes["K"] == 3 else grown)[list(cube)]
        xr.testing.assert_equal(cube.where(cube.status == 1), truth.where(cube.status == 1))
        xr.testing.assert_equal(
            cube.drop_vars("status"), truth.where(cube.notnull()).drop_vars("status")
        )
    for moment in moments[2:9:3]:
        xr.testing.assert_identical(snpexp.run(GROWTH, moment, client=client), grown)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 5}, "seed = 0, not 5. Use another --store"),
        ({"snp": {"holdout": 0.2}}, "snp.holdout = 0.1, not 0.2. Use another --store"),
        ({"snp": {"search": "thorough"}}, 'snp.search = "default", not "thorough"'),
        ({"snp": {"leave_one_out": "off"}}, "snp.leave_one_out"),
        ({"densities": {"gaussian": "bimodal"}}, "another density under the label"),
        ({"densities": {"normal": "gaussian"}}, 'holds "normal" as "gaussian"'),
    ],
)
def test_a_mixture_is_refused_and_nothing_is_touched(store, client, change, message):
    before = files(store)
    with pytest.raises(ValueError, match=message):
        snpexp.run(SMALL | change, store, client=client)
    assert files(store) == before


def test_another_revision_of_the_methods_is_refused(store, client, monkeypatch):
    monkeypatch.setattr(manifest, "METHODS_REVISION", 99)
    with pytest.raises(ValueError, match="of the methods, not 99"):
        snpexp.run(SMALL, store, client=client)


def test_a_changed_random_stream_is_refused_but_rounding_is_not(store, client, monkeypatch):
    draw = design.Truth.draw
    monkeypatch.setattr(design.Truth, "draw", lambda *key: np.nextafter(draw(*key), 9))
    snpexp.run(SMALL | {"baselines": ["silverman"]}, store, client=client)
    monkeypatch.setattr(design.Truth, "draw", lambda *key: draw(*key)[::-1])
    with pytest.raises(ValueError, match='random stream of "gaussian" has changed'):
        snpexp.run(SMALL, store, client=client)


def test_a_cube_opened_before_its_labels_moved_never_shows_another_cell(store, client):
    stale = snpexp.open_results(store)
    for n in ([25, 30], [20, 25, 30]):
        snpexp.run(SMALL | {"n": n}, store, client=client)
        with pytest.raises(OSError, match="open it again"):
            stale.mse.compute()


def test_a_higher_max_K_cannot_strand_replicates(store, client):
    with pytest.raises(snpexp.InputError, match="has 2 replicates"):
        snpexp.run(SMALL | {"replicates": 1, "snp": {"max_K": 3}}, store, client=client)
    assert (snpexp.open_results(store).status == 1).all()


def test_analysis_keeps_the_finished_estimators_while_a_new_one_is_pending(store):
    before = analysis.mean_loss(snpexp.open_results(store))
    with prepared(read_study(SMALL | {"baselines": ["scott", "silverman"]}), store):
        cube = snpexp.open_results(store)
        after = analysis.mean_loss(cube)
        assert tables(cube)
    xr.testing.assert_equal(after.drop_sel(estimator="silverman"), before)


def test_max_K_rises_only_with_the_commit(store, monkeypatch):
    replace = layout._replace

    def stop_at_the_commit(path, key, content):
        if key == layout.METADATA:
            raise KeyboardInterrupt
        replace(path, key, content)

    higher = read_study(SMALL | {"snp": {"max_K": 3}})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(layout, "_replace", stop_at_the_commit)
        with prepared(higher, store):
            pass
    assert xr.open_zarr(store).max_K == 2
    with prepared(higher, store):
        assert xr.open_zarr(store).max_K == 3
