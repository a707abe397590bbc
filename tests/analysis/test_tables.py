import io

import numpy as np
import pandas as pd
import pytest

from snpexp import analysis
from snpexp.analysis import tables

AWKWARD = ["=1+1 <b>&$x_$", r"[50%] \input{x}"]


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
        (np.nan, np.nan, ""),
    ],
)
def test_an_estimate_is_rounded_to_its_precision(estimate, se, text):
    assert tables.rounded(estimate, se) == text


def named(cube):
    return {table.name: table for table in tables.tables(cube)}


def test_tables_keep_the_cubes_order_and_flag_a_short_count(noise):
    found = named(noise)
    cells = found["mse"].cells
    assert list(cells.columns) == ["n = 100", "n = 400", "n = 1600"]
    assert list(cells.index[:2]) == [("b", "bic"), ("b", "aic")]
    assert cells.loc[("b", "lscv"), "n = 100"].endswith(" [9]")
    assert found["counts"].cells.loc["b", 100].tolist() == [10, 1, 1, 1, 1]


def test_csv_keeps_every_digit(noise):
    saved = pd.read_csv(
        io.StringIO(tables.to_csv(named(noise)["mse"].data)), converters={"estimate": float}
    )
    assert saved.estimate.tolist() == analysis.mean_loss(noise).estimate.values.ravel().tolist()
    assert {"se", "replicates", "failed", "unconverged"} < set(saved)


def test_users_labels_stay_text(noise):
    table = named(noise.assign_coords(density=AWKWARD))["mse"]
    assert tables.to_csv(table.data).splitlines()[1].startswith("'=1+1")
    assert "<b>" not in table.html()
    assert r"\&\$x\_\$" in table.latex()
    assert r"{}[50\%] \textbackslash input\{x\}" in table.latex()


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
    assert analysis.headline(noise) == tables.NOTHING_YET
