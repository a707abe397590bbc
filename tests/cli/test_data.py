import json

import numpy as np
import pytest
from typer.testing import CliRunner

import snpexp
from snpexp.cli.main import app

X = np.random.default_rng(2).gamma(3, size=120)
TEXT = "\n".join(map(str, X))


def fit(*options, text=TEXT):
    arguments = ["fit", "-", "--max-K", "5", *options]
    return CliRunner().invoke(app, arguments, input=text, catch_exceptions=False)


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


def test_plot(tmp_path):
    fit("--plot", str(tmp_path / "fit.png"))
    assert (tmp_path / "fit.png").read_bytes()[1:4] == b"PNG"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rule", "oracle"], "unknown rule"),
        (["--K", "65"], "--K must be a whole number from 0 to 64"),
        (["--plot", "fit.doc"], "must end in"),
        (["--plot", "no/such/fit.png"], "no folder"),
        (["--column", "x"], "standard input: unknown column"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(snpexp.InputError, match=message):
        fit(*options)
