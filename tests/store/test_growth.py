import os
import shutil
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import snpexp
from snpexp import analysis
from snpexp.execution.driver import prepared
from snpexp.families.snp import SNPFamily
from snpexp.store import shape
from snpexp.store.lock import Claim
from snpexp.store.writer import Writer
from snpexp.study import admission, design
from snpexp.study.experiment import read_study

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


def samples_by_estimator(computed):
    return Counter(label for label, *_ in {(p.estimator, *sample) for *sample, p in computed})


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
        assert samples_by_estimator(computed) == new
    xr.testing.assert_identical(cube, grown)
    xr.testing.assert_identical(xr.open_zarr(store).load(), grown)
    assert xr.open_zarr(store).sel(n=slice(20, 27)).n.values.tolist() == [25]


def test_replicates_can_outgrow_their_chunks(tmp_path, client, monkeypatch):
    monkeypatch.setattr(shape, "LEAST_ROWS", 2)
    monkeypatch.setattr(shape, "MOST_ROWS", 4)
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


def assert_results_are_true(store, truth):
    with warnings.catch_warnings(action="ignore"):
        cube = snpexp.open_results(store)[["mse", "selected_K", "bandwidth"]].load()
    xr.testing.assert_equal(cube, truth[list(cube)].where(cube.notnull()))


def test_a_growth_cut_off_at_any_write_leaves_a_true_cube(original, tmp_path, client, grown):
    before, replace, moments = xr.open_zarr(original).load(), os.replace, []

    def photographing(source, target):
        replace(source, target)
        # Every write that can change what a reader sees; the others are in the fault campaign.
        if target.parent.name in ("s.zarr", "status", "snp_status", "selected_K", "n"):
            moments.append(shutil.copytree(store, tmp_path / f"{len(moments)}.zarr"))

    store = shutil.copytree(original, tmp_path / "s.zarr")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "replace", photographing)
        snpexp.run(GROWTH, store, client=client)
    assert len(moments) > 10
    for moment in moments:
        cube = xr.open_zarr(moment, chunks=None)[
            ["status", "mse", "selected_K", "bandwidth"]
        ].load()
        assert_results_are_true(moment, before if cube.sizes["K"] == 3 else grown)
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
    monkeypatch.setattr(admission, "METHODS_REVISION", 99)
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
    xr.testing.assert_equal(after.drop_sel(estimator="silverman"), before)


def test_max_K_rises_only_with_the_commit(store, monkeypatch):
    write = Claim.write

    def stop_at_the_commit(self, file, content, durable=False):
        if durable:
            raise KeyboardInterrupt
        write(self, file, content)

    higher = read_study(SMALL | {"snp": {"max_K": 3}})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Claim, "write", stop_at_the_commit)
        with prepared(higher, store):
            pass
    assert xr.open_zarr(store).max_K == 2
    with prepared(higher, store):
        assert xr.open_zarr(store).max_K == 3


def test_a_cube_keeps_what_it_had_when_opened_while_more_is_computed(store, client):
    opened, before = snpexp.open_results(store), snpexp.open_results(store).load()
    snpexp.run(SMALL | {"replicates": 3}, store, client=client)
    xr.testing.assert_identical(opened.load(), before)


def test_going_back_from_an_unfinished_rise_in_max_K_gives_the_old_study(
    tmp_path, client, computed, monkeypatch
):
    def one_cell_and_stop(self, batch, sequel):
        write(self, [results for results in batch if results.cell.n == 30], sequel)
        if any(results.cell.n == 40 for results in batch):
            raise KeyboardInterrupt

    study, store, write = SMALL | {"n": [30, 40]}, tmp_path / "s.zarr", Writer.write
    before = snpexp.run(study, store, client=client)
    for mistake in (6, 7):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Writer, "write", one_cell_and_stop)
            snpexp.run(study | {"snp": {"max_K": mistake}}, store, client=client)
    assert snpexp.open_results(store).status.values.tolist() == [[[1, 1], [0, 0]]]
    computed.clear()
    xr.testing.assert_identical(snpexp.run(study, store, client=client), before)
    xr.testing.assert_identical(xr.open_zarr(store).load(), before)
    assert not computed


def test_a_new_revision_of_a_family_stops_only_its_own_new_fits(
    store, client, monkeypatch, computed
):
    before = snpexp.open_results(store).load()
    monkeypatch.setattr(SNPFamily, "revision", 99)
    additions = {"rules": {"first": lambda _: 0}, "losses": ["kl"], "families": ["histogram"]}
    cube = snpexp.run(SMALL | additions, store, client=client)
    assert cube.kl.notnull().all() and cube.mse.equals(before.mse)
    assert all(piece.known for *_, piece in computed if piece.estimator == "snp")
    more = SMALL | additions | {"replicates": 3}
    with pytest.raises(snpexp.InputError, match=r"revision 99\. Add --recompute 'snp'"):
        snpexp.run(more, store, client=client)
    assert snpexp.run(more, store, client=client, recompute="snp").attrs["revision"] == 99


def test_an_unfinished_rise_stays_in_the_cells_that_the_file_leaves_out(store, client):
    both, higher = {"densities": ["gaussian", "bimodal"]}, {"snp": {"max_K": 3}}
    snpexp.run(SMALL | both, store, client=client)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Writer, "settle", lambda _: None)  # as if killed at the very end
        raised = snpexp.run(SMALL | both | higher, store, client=client)
    xr.testing.assert_equal(snpexp.run(SMALL | higher, store, client=client), raised)


def test_going_back_from_a_rise_that_came_with_a_share_computes_nothing(store, client, computed):
    before = snpexp.open_results(store).load()
    with prepared(read_study(SMALL | {"snp": {"max_K": 5, "holdout": [0.1, 0.2]}}), store):
        pass
    cube = snpexp.run(SMALL, store, client=client).sel(holdout=0.1, drop=True)
    xr.testing.assert_equal(cube.sel(K=before.K, coefficient=before.coefficient), before)
    assert not computed
