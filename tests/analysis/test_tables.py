import io
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from snpexp import analysis
from snpexp.analysis import tables
from snpexp.analysis.notes import notes
from snpexp.analysis.results import Results
from snpexp.analysis.tables.files import to_csv
from snpexp.analysis.tables.latex import latex
from snpexp.analysis.tables.table import rounded
from snpexp.analysis.tables.terminal import NOTHING_YET

AWKWARD = ["=1+1 <b>&$x_$", r"[50%] \input{x} é σ 密"]


@pytest.mark.parametrize(
    ("estimate", "se", "text"),
    [
        (0.0041237, 0.000127, "0.00412 ± 0.00013"),
        (0.0041237, 0.00064, "0.0041 ± 0.0006"),
        (43210.0, 1234.0, "43200 ± 1200"),
        (-0.0001, 0.05, "0.00 ± 0.05"),
        (1.234e-11, 5e-13, "(1.23 ± 0.05)e-11"),
        (1.0, 0.0, "1 ± 0"),
        (1.0, 6e-10, "1 ± 0"),
        (0.12345, np.nan, "0.123"),
        (np.inf, np.nan, "inf"),
        (np.nan, np.nan, ""),
    ],
)
def test_an_estimate_is_rounded_to_its_precision(estimate, se, text):
    assert rounded(estimate, se) == text


def named(cube, **options):
    return {table.name: table for table in tables.tables(cube, **options)}


def lean(cube, loss="mse"):
    """``cube`` with one loss and no folds or bandwidths, which leaves half as many tables."""
    others = [label for label in ("mse", "l1", "hellinger", "kl") if label != loss]
    unused = [*others, *(f"baseline_{label}" for label in others), "fold_mse", "bandwidth"]
    return cube.drop_vars([*unused, "chiu_lambda"], errors="ignore")


def test_tables_keep_the_cubes_order_and_flag_a_short_count_and_csv_keeps_every_digit(noise):
    found = named(lean(noise))
    cells = found["mse"].cells
    assert list(cells.columns) == ["n = 100", "n = 400", "n = 1600"]
    assert list(cells.index[:2]) == [("b", "bic"), ("b", "aic")]
    assert cells.loc[("b", "lscv"), "n = 100"].endswith(" [9]")
    assert found["counts"].cells.loc["b", 100].tolist() == [10, 1, 1, 1, 1]

    saved = pd.read_csv(io.StringIO(to_csv(found["mse"].data)), converters={"estimate": float})
    assert saved.estimate.tolist() == analysis.mean_loss(noise).estimate.values.ravel().tolist()
    assert {"se", "replicates", "failed", "unconverged"} < set(saved)


def test_users_labels_stay_text(noise):
    results = Results.of(lean(noise).isel(n=[0]).assign_coords(density=AWKWARD))
    table = named(results)["mse"]
    assert to_csv(table.data).splitlines()[1].startswith("'=1+1")
    assert r"\&\$x\_\$" in latex(table, results)
    assert r"{[}50\%] \textbackslash{}input\{x\} \'{e} $\sigma$" in latex(table, results)


def test_the_user_chooses_orders_and_names_the_estimators(study):
    study = {label: lean(cube).isel(n=[0]) for label, cube in study.items()}
    results = Results.of(study, ["lscv", "smooth:cvh", "bic"], {"smooth": "Mine", "b": "Bumps"})
    found = named(results)
    assert found["mse"].data.estimator.unique().tolist() == ["lscv", "smooth:cvh", "bic"]
    assert found["smooth-mean_h"].data.rule.unique().tolist() == ["cvh"]
    rows = found["mse"].for_people(results).index[:3].tolist()
    assert rows == [("Bumps", "LSCV kernel"), ("Bumps", "Mine, CVH"), ("Bumps", "SNP, BIC")]


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("t(df=3.0)", "t, 3 df"),
        ("smooth_comb", "Smooth comb"),
        ("gamma_difference(a=0.1)", "Gamma difference, a = 0.1"),
        ("own.py:DAX_returns", "own.py:DAX_returns"),
    ],
)
def test_a_densitys_name_for_people(noise, label, name):
    assert Results.of(noise).name("density", label) == name


def test_an_infinite_mean_shows_with_its_share(noise):
    noise.baseline_kl[1, 1, :3, 0] = np.inf
    table = named(noise.drop_vars("fold_mse").isel(n=[1]))["kl"]
    assert table.cells.loc[("a", "lscv"), "n = 400"] == "inf (25% inf)"
    assert "the loss is infinite" in table.caption
    assert table.data.infinite.max() == 0.25


def test_tables_keep_the_hold_out_share(shares):
    found = named(lean(shares))
    assert found["mse"].cells.index.names == ["density", "holdout", "estimator"]
    assert {"holdout", "df"} < set(found["mse"].data)
    assert "t(df=3), n = 400, holdout = 0.5: 12 done" in analysis.headline(shares)


def test_latex_aligns_decimals_and_says_what_it_shows(noise):
    noise.selected_K[0, 0, :, 0] = [0, 0, 4, 4, 4, 1, 1, 1, 1, 1, 1, 1]
    results = Results.of(lean(noise).isel(n=[0, 1]))
    found = named(results)
    estimate, se = found["mse"].cells.iloc[0, 0].split(" ± ")
    source = latex(found["mse"], results)
    assert rf"BIC & 1 & {estimate[1:]} & ${{}}\pm{{}}$0 & {se[1:]} &" in source
    assert "r@{}l@{}r@{}l" in source and "Monte Carlo standard errors" in source
    assert found["selected_K"].cells.iloc[0].tolist() == [*"111441", "0.70 ± 0.15"]
    assert not re.search(r"\d:\d", latex(found["selected_K"], results))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_and_fits_the_page(study, tmp_path):
    sizes = {"n": np.arange(1, 10) * 1000, "density": AWKWARD}
    study = {key: cube.isel(n=[0, 1, 2] * 3).assign_coords(sizes) for key, cube in study.items()}
    study["snp"].kl[1, 1, :3] = np.inf
    study["snp"].mse[0, 0] *= 1e-12
    results = Results.of(study)
    tables.write_tables(results, tables.tables(results), tmp_path, {"latex"})
    command = ["pdflatex", "-halt-on-error", "all_tables.tex"]
    for _ in range(2):
        log = subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True)
        assert log.returncode == 0, log.stdout.decode(errors="replace")[-2000:]
    assert b"Overfull \\hbox" not in log.stdout


def test_notes_say_why_a_rule_or_a_loss_is_missing(study):
    snp = study["snp"]
    snp.cv_loglik[1, 0, :4] = np.nan
    snp.selected_K.loc["a", 100, :3, "cv_loglik"] = np.nan
    snp.kl[1, 1, :2] = np.inf
    snp.kl[1, 2, 0] = np.nan
    expected = [
        "cv_loglik: NaN on 4 samples, since the samples come from a store of format 1",
        "smooth:bic, smooth:aic, smooth:cvh_bic: NaN on 71 samples, since .* count of parameters",
        "smooth:cvl: NaN on 71 samples, since .* leave-one-out",
        "oracle: NaN on 2 samples, since kl is infinite at every index",
        "snp: no kl on 1 sample, since it is pending",
    ]
    for pattern, note in zip(expected, notes(Results.of(study), ["kl"]), strict=True):
        assert re.match(pattern, note)


def test_a_title_reads_well_for_any_index(study):
    title = named(lean(study["smooth"]).rename(h="bins", selected_h="selected_bins"))[
        "selected_bins"
    ].title
    assert title == "How often each value of bins is selected"


def test_the_headline_has_every_family(study):
    lines = analysis.headline(study, "l1", ["smooth:cvh", "cvh"]).splitlines()
    assert lines[1].endswith("K or h:times chosen")
    assert lines[2].startswith("  smooth:cvh") and " 0.8:" in lines[2]


def test_the_headline_counts_each_choice(noise):
    noise.selected_K[0, 0, :, 0] = [0, 0, 4, 4, 4, 1, 1, 1, 1, 1, 1, 1]
    title, _, bic = analysis.headline(noise).splitlines()[:3]
    assert title.startswith("b, n = 100: 10 done, 1 pending, 1 failed, 1 unconverged, 1 missing")
    assert bic.startswith("  bic") and bic.endswith("  1:7 4:3")


def test_the_loss_is_l1_where_a_density_has_no_mse(noise):
    noise.m3[0] = np.inf
    assert "L1 error" in analysis.headline(noise)


def test_a_study_with_nothing_done(noise):
    noise.status[:] = noise.snp_status[:] = noise.baseline_status[:] = 0
    assert list(named(noise)) == ["counts"]
    assert analysis.headline(noise) == NOTHING_YET
