from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import snpexp
from snpexp.study.experiment import read_study

GOOD = {"densities": '["sv"]', "n": "[50]", "replicates": "2"}


def toml(**changes):
    return "".join(f"{key} = {value}\n" for key, value in (GOOD | changes).items() if value)


def smooth(label='"smooth"', grid="{ h = [1, 2] }"):
    return f'[{{ name = "mine.py:smooth", label = {label}, grid = {grid} }}]'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (toml(replicate="3"), 'unknown key "replicate". Did you mean "replicates"?'),
        (toml(max_K="3"), '"max_K" belongs under [snp]'),
        (toml(snp="{ holdot = 0.2 }"), 'snp: unknown key "holdot". Did you mean "holdout"?'),
        (toml() + "[snp]\nbaselines = []", '"baselines" belongs above'),
        (toml(n=None), '"n" is missing'),
        (toml(densities='["sv", "trimodel"]'), 'densities[1]: unknown density "trimodel". Did'),
        (toml(densities="[]"), "densities: must not be empty"),
        (toml(densities="[3]"), "densities[0]: must be a name"),
        (toml(densities="[{ a = 1 }]"), 'a table with a "name"'),
        (toml(densities='["sv", "sv"]'), "duplicate"),
        (toml(densities='["norm", { name = "scipy.stats.norm", scale = 1 }]'), "duplicate"),
        (toml(densities='["nowhere.py:f"]'), "cannot read"),
        (toml(densities='["mine.py"]'), "my_file.py:name"),
        (toml(n="[50, 50]"), "n: duplicate"),
        (toml(n="[19]"), "needs 20 points"),
        (toml(n="[2000000]"), "n[0]: must be less than or equal to 1000000"),
        (toml(n="[50.5]"), "n[0]: must be a valid integer"),
        (toml(replicates='"2"'), "replicates: must be a valid integer, not '2'"),
        (toml(replicates="true"), "replicates: must be a valid integer"),
        (toml(replicates="0"), "replicates: must be greater"),
        (toml(replicates="1_000_000_000"), "the limit is"),
        (toml(seed="-1"), "seed: must be"),
        (toml(baselines='["lcsv"]'), 'baselines[0]: unknown baseline "lcsv". Did you mean "lscv"'),
        (toml(baselines='["lscv", "lscv"]'), "duplicate"),
        (toml(snp="false"), "nothing to compute"),
        (toml(snp="{ max_K = 65 }"), 'snp: max_K must be "sqrt" or a whole number from 0 to 64'),
        (toml(snp="{ holdout = 10 }"), "snp: holdout must be a share"),
        (toml(snp='{ leave_one_out = "fats" }'), 'Did you mean "fast"?'),
        (toml(snp="{ holdout = [0.1, 0.1] }"), "holdout: duplicate"),
        (toml(holdout="0.2"), '"holdout" belongs under [snp]'),
        (toml(timeout="0"), "timeout: must be greater"),
        (toml(families='["histogramm"]'), 'families[0]: unknown family "histogramm". Did'),
        (toml(families='["lscv"]'), '"lscv" belongs under baselines'),
        (toml(baselines='["histogram"]'), '"histogram" belongs under families'),
        (toml(families='["snp"]'), "in the table [snp]"),
        (toml(families='["mine.py:smooth"]'), "needs a grid"),
        (toml(families=smooth(grid="{ g = [1] }")), "cannot be called with (x, g=…)"),
        (toml(families=smooth(grid="{ h = [1], g = [2] }")), "grid must have one list"),
        (toml(families=smooth(grid="{ h = [] }")), "grid.h must be a list of 1 to"),
        (toml(families=smooth(grid='{ h = ["a"] }')), "grid.h must hold finite numbers"),
        (toml(families=smooth(grid="{ h = [1, 1.0] }")), "listed twice"),
        (toml(families=smooth(label='"../up"')), "names a folder"),
        (toml(families=smooth(label='"MSE"')), 'the name "mse" would stand for two things'),
        (toml(families=smooth(label='"records"')), "two things"),
        (toml(families=smooth(label='"cvh"')), "is a built-in"),
        (toml(families='[{ name = "histogram", grid = { bins = [0] } }]'), "bins must be"),
        (toml(families='[{ name = "histogram", grid = { k = [2] } }]'), 'is "bins", not "k"'),
        (toml(baselines=smooth()), "belongs under families"),
        (toml(baselines='["mine.py:smooth"]'), "missing a required argument: 'h'"),
        (toml(baselines='[{ name = "scott", h = 1 }]'), 'unknown key "h"'),
        (toml(rules='["mine.py:smooth"]'), "rules[0]: "),
        (toml(rules='["hq"]'), 'unknown rule "hq"'),
        (toml(losses='["quantile"]'), "missing a required argument: 'p'"),
        (toml(losses='[{ name = "quantile", p = 2 }]'), "losses[0]: p must"),
        (toml(losses='[{ name = "mine.py:smooth", label = "l1" }]'), "two things"),
        (toml(losses='[{ name = "mine.py:smooth", label = "holdout" }]'), "two things"),
        (toml(densities='[{ name = "t", sweep = { dff = [3] } }]'), 'Did you mean "df"?'),
        (toml(densities='[{ name = "t", df = 3, sweep = { df = [4] } }]'), "not also fixed"),
        (toml(densities='[{ name = "t", sweep = [3] }]'), "sweep must be a table"),
        ("n = [50", "not valid TOML"),
    ],
)
def test_bad_input_gets_one_message_before_any_work(command, text, message):
    Path("study.toml").write_text(text)
    Path("mine.py").write_text("def smooth(x, h):\n    pass")
    done = command("run", "study.toml")
    assert done.returncode == 2
    assert done.stderr.startswith("snpexp: study.toml: ")
    assert message in done.stderr
    assert done.stderr.count("\n") == 1
    assert not Path("results").exists()


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "plain.toml").write_text(toml())
    (tmp_path / "saved.toml").write_text(toml(), encoding="utf-8-sig", newline="\r\n")
    assert read_study(tmp_path / "saved.toml") == read_study(tmp_path / "plain.toml")


def test_labels_name_the_parameters_that_differ_from_the_default():
    densities = ["sv", {"name": "gamma_difference", "a": 0.1}, {"name": "t", "df": 5}]
    densities += [{"name": "orln", "label": "order statistic"}, stats.norm(1, scale=2)]
    assert list(read_study(densities=densities, n=np.array([30]), replicates=1).truths) == [
        "sv",
        "gamma_difference(a=0.1)",
        "t(df=5.0)",
        "order statistic",
        "scipy.stats.norm(loc=1.0, scale=2.0)",
    ]


def test_a_sample_depends_on_its_key_and_on_nothing_else():
    def draw(density, seed=1, n=30, replicate=0):
        (truth,) = read_study(densities=[density], n=n, replicates=1).truths.values()
        return truth.draw(seed, n, replicate)[:20].tobytes()

    assert draw("sv") == draw(snpexp.density("sv")) == draw({"name": "sv", "label": "other"})
    assert draw({"name": "t", "df": 5}) == draw(stats.t(5.0))
    changed = [draw("sv", seed=2), draw("sv", n=31), draw("sv", replicate=1)]
    assert len({draw("sv"), draw({"name": "sv", "kurtosis": 7}), *changed}) == 5


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).parents[2].glob("experiments/*.toml")), ids=str
)
def test_init_writes_each_bundled_experiment(command, file):
    assert command("init", file.stem).returncode == 0
    assert read_study(file.name) == read_study(file)


def test_init_writes_scripts_too(command):
    assert "python theorem1.py" in command("init", "theorem1").stdout
    compile(Path("theorem1.py").read_text(encoding="utf-8"), "theorem1.py", "exec")


def test_init_keeps_an_edited_file(command):
    Path("quick.toml").write_text("mine")
    assert command("init", "quick").returncode == 2
    assert Path("quick.toml").read_text() == "mine"
    assert 'Did you mean "quick"?' in command("init", "quik").stderr
