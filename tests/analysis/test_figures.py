import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

from snpexp import InputError, analysis
from snpexp.analysis import figures, names
from snpexp.analysis.figures.looks import BUILT_IN, looks
from snpexp.analysis.results import Results
from snpexp.families import FAMILIES
from snpexp.selection.rules import RULES
from snpexp.study.baselines import BASELINES

pytestmark = pytest.mark.filterwarnings("error")


def labelled(ax):
    """Each line by its label; of a line with error bars, the line alone."""
    bars = {container.get_label(): container.lines[0] for container in ax.containers}
    return {line.get_label(): line for line in ax.lines} | bars


def test_the_papers_figure_draws_the_cube_on_the_given_axes(noise):
    figure, ax = plt.subplots()
    assert figures.curves(noise, "a", replicate=3, n=[400], axes=ax) is figure
    sample = noise.sel(density="a", n=400, replicate=3)
    lines = {label: line.get_ydata() for label, line in labelled(ax).items()}
    assert_allclose(lines["MSE"], sample.mse)
    assert_allclose(lines["CVH + M₃"], sample.cvh + 0.5 + 2 * (sample.sample_m3 - 0.5))
    assert_allclose(lines["LSCV kernel"], float(sample.baseline_mse[0]))
    marks = {rule: text.xy[0] for text in ax.texts for rule in text.get_text().split(", ")}
    assert marks == {r: int(sample.selected_K.sel(rule=r.lower())) for r in ("BIC", "CVL", "CVH")}
    plain = figures.curves(noise, "a", 3, [400], centred=False).axes[0]
    assert_allclose(labelled(plain)["CVH + M₃"].get_ydata(), sample.cvh + 0.5)


def test_a_grid_is_drawn_in_its_own_order(study):
    ax = figures.curves(study, "a", n=[400], family="smooth").axes[0]
    ax.figure.canvas.draw()
    ticks = [label.get_text() for label in ax.get_xticklabels()]
    assert list(filter(None, ticks)) == ["0.8", "0.4", "0.2", "0.1"]
    assert_allclose(labelled(ax)["MSE"].get_ydata(), study["smooth"].mse[1, 1, 0])


def test_the_heat_map_shows_the_frequencies(noise):
    shown = figures.selection_map(noise, "a").axes[0].collections[0].get_array()
    shares = analysis.selection_frequency(noise).estimate.sel(density="a", rule="bic")
    assert_allclose(shown[:5], shares.T[:5])
    assert shown.mask[5].tolist() == [True, False, False]


def test_bands_below_zero_stay_on_the_axis(noise):
    noise.cvh[:] -= 3
    ax = figures.curve_bands(noise, "a", n=[400]).axes[0]
    lowest = analysis.mean_curves(noise).band.sel(density="a", n=400, quantile=0.1).min()
    assert ax.get_ylim()[0] < lowest < 0


def test_error_bars_stand_apart_in_the_users_order(study):
    chosen = ["smooth:cvh", "lscv", "cvh"]
    means = analysis.mean_loss(study, "l1").sel(density="b", estimator=chosen)
    ax = figures.compare(study, chosen, "l1", names={"cvh": "Ours"}).axes[0]
    assert [bars.get_label() for bars in ax.containers] == ["smooth, Ours", "LSCV kernel", "Ours"]
    assert_allclose([bars.lines[0].get_ydata() for bars in ax.containers], means.estimate.T)
    assert len({x for bars in ax.containers for x in bars.lines[0].get_xdata()}) == 9
    (_, low), (_, high) = ax.containers[0].lines[2][0].get_segments()[0]
    assert high - low == pytest.approx(4 * float(means.se[0, 0]))

    ax = figures.compare(study, chosen, "l1", n=[400]).axes[0]
    points = [bars.lines[0].get_xydata()[0] for bars in ax.containers]
    assert_allclose(points, np.transpose([means.estimate.sel(n=400), range(3)]))
    assert ax.get_yticklabels()[2].get_text() == "SNP, CVH"


def test_losses_against_a_swept_parameter_and_the_share(shares):
    means = analysis.mean_loss(shares).estimate.sel(n=400, estimator="cvh")
    ax = figures.compare(shares, ["cvh"], against="df", n=[400]).axes[0]
    assert ax.get_title() == "t, n = 400, 10% held out"
    assert_allclose(labelled(ax)["CVH"].get_xydata().T, [[3, 5], means[::-1, 0]])
    ax = figures.compare(shares, ["cvh"], against="holdout", n=[400]).axes[0]
    assert_allclose(labelled(ax)["CVH"].get_xydata().T, [[0.1, 0.5], means[0]])


def test_an_infinite_loss_is_marked(noise):
    noise.baseline_kl[0, :, :4, 0] = np.inf
    for figure in (
        figures.compare(noise, ["lscv"], "kl"),
        figures.compare(noise, ["lscv"], "kl", n=[400]),
        figures.regret(noise, "kl", estimators=["lscv"]),
    ):
        figure.canvas.draw()
        assert [{text.get_text() for text in ax.texts} for ax in figure.axes] == [{"∞"}, set()]


def test_a_ratio_of_two_infinite_means_says_so(noise):
    noise.baseline_kl[0] = np.inf
    figure = figures.versus_baseline(noise, "chiu", ["lscv"], "kl")
    texts = [[text.get_text() for text in ax.texts] for ax in figure.axes]
    assert texts == [["Both means are infinite"], []]


def test_an_estimator_has_one_look_in_every_figure(study):
    rules = [*study["snp"].rule.values[:-2], "hq", "other"]
    study = {label: cube.assign_coords(rule=rules) for label, cube in study.items()}
    every = looks(Results.of(study)).values()
    assert len({(look["color"], look["linestyle"]) for look in every}) == len(every) == 20

    snp = study["snp"].isel(density=[1])
    drawn = [
        labelled(figures.curves(snp, "a", n=[400]).axes[0])["CVL + M₃"],
        labelled(figures.curve_bands(snp, "a", n=[400]).axes[0])["CVL"],
        labelled(figures.rates(snp, estimators=["bic", "hq", "cvl"]).axes[0])["CVL"],
        labelled(figures.versus_baseline(snp, "lscv", ["cvl"]).axes[0])["CVL"],
    ]
    assert len({line.get_color() for line in drawn}) == 1


def test_a_figure_keeps_what_a_starting_backend_sets(noise, monkeypatch):
    """A notebook's backend starts with the first figure, and turns on the showing of plots."""
    new_figure = plt.figure

    def first_figure(**options):
        plt.rcParams["interactive"] = True
        return new_figure(**options)

    monkeypatch.setattr(plt, "figure", first_figure)
    with plt.rc_context({"interactive": False, "font.size": 13}):
        figures.regret(noise)
        assert (plt.rcParams["interactive"], plt.rcParams["font.size"]) == (True, 13)


def test_misuse_of_a_figure_is_named(noise):
    with pytest.raises(InputError, match="needs 3 axes, not 1"):
        figures.curves(noise, "a", axes=plt.gca())
    with pytest.raises(InputError, match='unknown density "c"'):
        figures.curve_bands(noise, "c")
    with pytest.raises(InputError, match='unknown factor "holdout"'):
        figures.compare(noise, against="holdout")


def test_a_narrow_panel_numbers_the_smallest_and_the_largest_n(noise):
    _, axes = plt.subplots(1, 2, figsize=(2.4, 2))
    figures.compare(noise.assign_coords(n=[400, 1600, 2500]), ["cvh"], axes=axes)
    assert [label.get_text() for label in axes[0].get_xticklabels()] == ["400", "2,500"]


def test_every_built_in_estimator_has_a_name_and_a_look_of_its_own():
    assert {*RULES, *BASELINES} <= names.ESTIMATORS.keys() & BUILT_IN.keys()
    assert {f"{family}:" for family in FAMILIES if family != "snp"} <= BUILT_IN.keys()
    assert len({(colour, marker) for colour, _, marker in BUILT_IN.values()}) == len(BUILT_IN)
