import json

import matplotlib.pyplot as plt
import numpy as np
import pytest
from typer.testing import CliRunner

import snpexp
from snpexp.analysis import figures
from snpexp.blend import uncertainty
from snpexp.cli.main import app

X = np.random.default_rng(2).gamma(3, size=120)
TEXT = "\n".join(map(str, X))


def fit(*options, text=TEXT):
    arguments = ["fit", "-", "--max-K", "5", *options]
    return CliRunner().invoke(app, arguments, input=text, catch_exceptions=False)


@pytest.fixture(autouse=True)
def quick_band(monkeypatch):
    monkeypatch.setattr(uncertainty, "MOST_REFITS", 3)


def test_json_agrees_with_python_in_any_order_of_rows():
    printed = fit("--json", text="\n".join(map(str, np.sort(X))) + "\nNA").stdout
    result, curves = json.loads(printed), snpexp.select(X, max_K=5)
    assert result["n"] == 120
    assert result["selected_K"] == curves.selected_K.to_series().to_dict()
    assert result["K"] == result["selected_K"]["cvh_bic"]
    assert result["criteria"]["cvh"] == curves.cvh.values.tolist()
    assert "1 missing value" in result["notes"][0]
    assert snpexp.SNPFit.from_json(printed).to_dict() == snpexp.fit(X, result["K"]).to_dict()


def test_a_rule_or_a_degree_overrides_the_default():
    assert "chosen by bic" in fit("--rule", "bic").stdout
    assert "Fit at K = 7, as asked" in fit("--K", "7").stdout
    assert "Fit at K = 0, as asked" in fit("--K", "0").stdout


def test_the_estimate_and_its_quantiles_come_first():
    best, text = snpexp.estimate(X), fit("--quantiles", "0.001,0.5").stdout
    assert text.index(f"{best.median():#.4g}") < text.index("BIC")
    printed = fit("--quantiles", "0.001,0.5", "--json").stdout
    result = json.loads(printed)
    assert result["quantiles"] == {"0.001": best.ppf(0.001), "0.5": best.median()}
    assert result["quantile_intervals"]["0.5"] == list(best.quantile_interval(0.5))
    assert snpexp.DensityEstimate.from_json(printed).pdf(2) == best.pdf(2)


def test_the_support_bounds_the_estimate_and_not_snp():
    assert "SNP alone, to which --support does not apply" in fit("--support", "-inf", "20").stdout
    result = json.loads(fit("--support", "-1", "inf", "--json").stdout)
    assert result["estimate"]["support"] == [-1, None]
    assert "does not apply to the SNP fit" in result["notes"][-1]
    assert result["theta"] == json.loads(fit("--json").stdout)["theta"]


def test_point_masses_outliers_and_dependence_are_named():
    result = fit(text="\n".join(map(str, np.r_[np.repeat(0, 30), X, 500])))
    assert "point mass  19.9% at 0" in result.stdout
    assert "outliers    500" in result.stdout
    assert "not independent" in result.stderr


def test_the_plot_crops_no_point(monkeypatch, tmp_path):
    drawn = []
    monkeypatch.setattr(figures, "save", lambda figure, path: drawn.append(figure))
    fit("--plot", str(tmp_path / "fit.png"), text=TEXT + "\n-31.7\n2134.5")
    lower, upper = drawn[0].axes[1:3]
    assert lower.get_yscale() == upper.get_yscale() == "log"
    assert lower.get_xlim()[0] < -31.7 and upper.get_xlim()[1] > 2134.5
    assert lower.get_ylim()[0] < 0.5 / 122
    plt.close(drawn[0])


def test_plot(tmp_path):
    fit("--plot", str(tmp_path / "fit.png"))
    assert (tmp_path / "fit.png").read_bytes()[1:4] == b"PNG"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rule", "oracle"], "unknown rule"),
        (["--K", "65"], "--K must be a whole number from 0 to 64"),
        (["--quantiles", "5,95"], "levels between 0 and 1"),
        (["--quantiles", "median"], "levels between 0 and 1"),
        (["--support", "1", "9"], "lie outside the support"),
        (["--plot", "fit.doc"], "must end in"),
        (["--plot", "no/such/fit.png"], "no folder"),
        (["--column", "x"], "standard input: unknown column"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(snpexp.InputError, match=message):
        fit(*options)
