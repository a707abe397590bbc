import numpy as np
import pytest
import xarray as xr
from scipy import stats

from snpexp import InputError, analysis
from snpexp.analysis import datasets, montecarlo
from snpexp.selection.rules import last_drop

pytestmark = pytest.mark.filterwarnings("error")

CELL = {"density": "b", "n": 100}
SUMMARIES = [
    analysis.agreement,
    analysis.at_max_K,
    analysis.bandwidths,
    analysis.chiu_cutoff,
    analysis.consistency_ratio,
    analysis.counts,
    analysis.cv_bias,
    analysis.loss_ratio,
    analysis.mean_curves,
    analysis.mean_degree,
    analysis.mean_loss,
    analysis.paired_difference,
    analysis.rates,
    analysis.selection_frequency,
    analysis.win_frequency,
]


@pytest.fixture
def rows(noise):
    """The finished samples of one cell, to loop over."""
    return [noise.sel(CELL).isel(replicate=r) for r in range(2, 12)]


def degree(row, rule):
    return int(row.selected_K.sel(rule=rule))


def mse(row, rule):
    return float(row.mse[degree(row, rule)])


def assert_mean(summary, values, **labels):
    entry = summary.sel(CELL | labels)
    assert entry.replicates == len(values)
    assert entry.estimate == pytest.approx(np.mean(values))
    assert entry.se == pytest.approx(stats.sem(np.array(values, dtype=float)))
    assert (entry.failed, entry.unconverged) == (1, 1)


def test_counts(noise):
    tally = analysis.counts(noise).sel(CELL)
    assert (tally.done, tally.pending, tally.failed, tally.unconverged) == (10, 1, 1, 1)
    assert tally.baseline_failed.values.tolist() == [1, 0]


def test_choices(noise, rows):
    chosen = np.array([degree(row, "cvh") for row in rows])
    assert_mean(analysis.selection_frequency(noise), chosen == 2, rule="cvh", K=2)
    assert_mean(analysis.mean_degree(noise), chosen, rule="cvh")
    assert_mean(analysis.at_max_K(noise), chosen == 4, rule="cvh")
    gaps = chosen - [last_drop(row.mse.values) for row in rows]
    assert_mean(analysis.agreement(noise), gaps < 0, rule="cvh", statistic="below")
    assert_mean(analysis.agreement(noise), abs(gaps), rule="cvh", statistic="distance")


def test_losses_are_paired_sample_by_sample(noise, rows):
    assert_mean(analysis.mean_loss(noise), [mse(row, "bic") for row in rows], estimator="bic")
    gaps = np.array([mse(row, "bic") - row.baseline_mse[0] for row in rows])
    gaps, pair = gaps[~np.isnan(gaps)], {"estimator": "bic", "versus": "lscv"}
    assert_mean(analysis.paired_difference(noise), gaps, **pair)
    assert_mean(analysis.win_frequency(noise), gaps < 0, **pair)
    ratios = [mse(row, "aic") / mse(row, "oracle") for row in rows]
    assert analysis.regret(noise).sel(CELL).sel(estimator="aic")[2:].values == pytest.approx(ratios)


def test_curves_use_the_control_variate(noise, rows):
    cvh = np.array([row.cvh[3] + 0.3 + 2 * (row.sample_m3 - 0.3) for row in rows])
    curves = analysis.mean_curves(noise)
    assert_mean(curves, cvh, curve="cvh", K=3)
    band = curves.band.sel(CELL).sel(curve="cvh", K=3)
    assert band.values == pytest.approx(np.quantile(cvh, [0.1, 0.5, 0.9]))
    assert_mean(analysis.cv_bias(noise), cvh - [row.mse[3] for row in rows], curve="cvh", K=3)


def test_consistency_ratio(noise, rows):
    totals = [row.fold_mse.values[:5].sum(axis=1) for row in rows]
    ratios = [t[degree(row, "cvh")] / t.min() for t, row in zip(totals, rows, strict=True)]
    assert_mean(analysis.consistency_ratio(noise), ratios, statistic="mean")


@pytest.mark.parametrize(
    ("summarise", "truth"),
    [
        (montecarlo.mean, 1.0),
        (montecarlo.median, np.log(2)),
        (lambda x: montecarlo.ratio_of_means(x * x, x), 2.0),
        (lambda x: montecarlo.log_slope(montecarlo.mean(x * x.n**-0.4)), -0.4),
        (lambda x: montecarlo.geometric_mean(montecarlo.mean(x * x.n), "n"), 450_000 ** (1 / 3)),
    ],
)
def test_standard_errors_match_the_scatter_of_repeated_studies(summarise, truth):
    draws = np.random.default_rng(0).exponential(size=(600, 3, 400))
    result = summarise(xr.DataArray(draws, {"n": [10, 50, 900]}, ("study", "n", "replicate")))
    assert result.estimate.mean() == pytest.approx(truth, rel=0.02)
    assert result.se.mean() == pytest.approx(result.estimate.values.std(), rel=0.1)


def test_replicates_needed_go_with_the_inverse_square(noise):
    means = analysis.mean_loss(noise)
    needed = analysis.replicates_needed(means, means.se / 2)
    assert (needed == 4 * means.replicates).all()


@pytest.mark.parametrize("summarise", SUMMARIES)
def test_a_cube_read_in_blocks_gives_the_same(noise, summarise, monkeypatch):
    noise = noise.isel(density=[0], n=[0, 1], rule=[3, 6])
    whole = summarise(noise)
    monkeypatch.setattr(datasets, "BLOCK_BYTES", 2000)
    xr.testing.assert_allclose(summarise(noise.chunk()), whole)


@pytest.mark.parametrize("summarise", [s for s in SUMMARIES if s is not analysis.counts])
def test_one_replicate_has_no_error_and_none_has_no_estimate(noise, summarise):
    noise = noise.isel(rule=[3, 6])
    assert summarise(noise.isel(replicate=[5])).se.isnull().all()
    noise.status[:] = noise.snp_status[:] = noise.baseline_status[:] = 0
    assert summarise(noise).estimate.isnull().all()


def test_what_a_study_lacks_is_named(noise):
    with pytest.raises(InputError, match="no SNP fits"):
        analysis.mean_degree(noise.drop_dims(["K", "rule"]))
    with pytest.raises(InputError, match="no baselines"):
        analysis.bandwidths(noise.drop_dims("baseline"))
    with pytest.raises(InputError, match='unknown estimator "best"'):
        analysis.loss_ratio(noise, versus="best")
    with pytest.raises(InputError, match='unknown family "smooth"'):
        analysis.mean_degree(noise, family="smooth")
    with pytest.raises(InputError, match="must be a dataset"):
        analysis.mean_loss("results.zarr")


def test_the_oracle_belongs_to_its_loss(noise, rows):
    least = [float(row.hellinger.min()) for row in rows]
    assert_mean(analysis.mean_loss(noise, "hellinger"), least, estimator="oracle")
    assert analysis.regret(noise, "hellinger").drop_sel(estimator=["lscv", "chiu"]).min() == 1
    best = [np.nanargmin(row.hellinger.values) for row in rows]
    assert_mean(analysis.mean_degree(noise, loss="hellinger"), best, rule="oracle")
    assert_mean(analysis.mean_degree(noise), [degree(row, "oracle") for row in rows], rule="oracle")


def test_a_users_loss_is_found_by_its_attribute_or_its_name(noise):
    own = noise.rename(kl="peak", baseline_kl="baseline_peak")
    xr.testing.assert_equal(analysis.mean_loss(own, "peak"), analysis.mean_loss(noise, "kl"))
    own.peak.attrs["loss"] = "peak"
    with pytest.raises(InputError, match='Did you mean "peak"'):
        analysis.mean_loss(own, "peek")


def test_an_infinite_loss_counts(noise, rows):
    noise.kl[0, 0, 2:5, degree(rows[0], "cvh")] = np.inf
    noise.baseline_kl[0, 0, 2, 1] = np.inf
    share = np.mean([np.isinf(row.kl[degree(row, "cvh")]) for row in rows])
    mean = analysis.mean_loss(noise, "kl").sel(CELL).sel(estimator="cvh")
    assert (mean.estimate, mean.replicates, mean.infinite) == (np.inf, 10, share)
    assert np.isnan(mean.se)
    assert analysis.loss_ratio(noise, "kl").estimate.sel(CELL).sel(estimator="cvh") == np.inf
    assert np.isnan(analysis.rates(noise, "kl").estimate.sel(density="b", estimator="cvh"))

    gaps = analysis.paired_difference(noise, "kl").sel(CELL).sel(versus="cvh")
    assert gaps.estimate.sel(estimator="lscv") == -np.inf
    both = gaps.sel(estimator="chiu")  # infinite on the same sample, which must not drop out
    assert np.isnan(both.estimate) and both.replicates == 10
    wins = [row.baseline_kl[1] < row.kl[degree(row, "cvh")] for row in rows]
    assert_mean(analysis.win_frequency(noise, "kl"), wins, estimator="chiu", versus="cvh")


def test_there_is_no_oracle_where_every_index_is_infinite(noise):
    noise.kl[0, 1] = noise.mse[0, 1] = np.inf
    for loss in ("kl", "mse"):
        means = analysis.mean_loss(noise, loss).estimate.sel(density="b", n=400)
        assert np.isnan(means.sel(estimator="oracle")) and means.sel(estimator="bic") == np.inf


def test_quantiles_count_infinite_values():
    values = xr.DataArray([1, np.inf, 2, np.nan, np.inf, 3], dims="replicate")
    assert [montecarlo.quantile(values, share) for share in (0.5, 0.6, 1)] == [3, np.inf, np.inf]


def test_families_are_compared_on_the_same_samples(study):
    smooth = study["smooth"].sel(CELL)
    chosen = smooth.selected_h.sel(rule="cvh").values
    own = np.array([smooth.l1[r].sel(h=h) for r, h in enumerate(chosen)])
    means = analysis.mean_loss(study, "l1")
    assert_mean(means, own, estimator="smooth:cvh")
    assert means.estimator.values[[0, 9, -1]].tolist() == ["bic", "smooth:bic", "chiu"]

    snp = analysis.sample_losses(study["snp"], "l1").sel(CELL).sel(estimator="cvh").values
    versus = analysis.loss_ratio(study, "l1", "cvh").estimate.sel(CELL).sel(estimator="smooth:cvh")
    assert versus == pytest.approx(own[2:].mean() / snp[2:].mean())
    ratio = analysis.loss_ratio(study, "l1").estimate.sel(CELL).sel(estimator="smooth:cvh")
    assert ratio == pytest.approx(own.mean() / float(smooth.l1.min("h").mean()))
    assert analysis.counts(study).family_failed.sel(density="a", n=100).values.tolist() == [0, 1]


def test_a_familys_choices_are_values_of_its_own_index(study):
    chosen = study["smooth"].selected_h.sel(CELL).sel(rule="cvh").values
    alone = analysis.selection_frequency(study["smooth"])
    assert alone.h.values.tolist() == [0.8, 0.4, 0.2, 0.1]
    assert alone.estimate.sel(CELL).sel(rule="cvh", h=0.2) == np.mean(chosen == 0.2)
    assert_mean(analysis.mean_degree(study, "smooth"), chosen, rule="cvh")
    assert_mean(analysis.at_max_K(study, "smooth"), chosen == 0.1, rule="cvh")


@pytest.mark.parametrize("summarise", SUMMARIES)
def test_each_share_is_a_study_of_its_own(shares, summarise):
    shares = shares.isel(rule=[3, 6])
    alone = shares.sel(holdout=0.5, drop=True).drop_vars("searched").isel(K=slice(4))
    together = summarise(shares)
    if "holdout" in together.dims:
        together = together.sel(holdout=0.5, drop=True)
    else:
        assert summarise in (analysis.counts, analysis.bandwidths, analysis.chiu_cutoff)
    expected = summarise(alone)
    xr.testing.assert_allclose(together.reindex_like(expected), expected)


def test_a_summary_keeps_the_swept_parameter(shares):
    assert analysis.mean_loss(shares).df.values.tolist() == [5, 3]
