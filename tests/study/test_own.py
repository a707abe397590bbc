import pickle
import shutil
import sys
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from scipy import stats

import snpexp
from snpexp.store import failures
from snpexp.study import stored_sample
from snpexp.study.experiment import read_study
from snpexp.study.own import LiveObject
from snpexp.study.source import MAIN, SourceCode

MINE = """
import numpy as np
from scipy import stats
from widths import WIDTH

class Logistic:
    def pdf(self, x):
        return stats.logistic.pdf(x)

    def rvs(self, size, random_state):
        return random_state.logistic(size=size)

logistic = Logistic()

def normal(x):
    x.sort()
    return stats.norm(x.mean(), WIDTH).pdf

def jittered(x, rng):
    return stats.norm(rng.random(), 1)

def fussy(x):
    if x[0] > 0:
        raise ValueError("the first point is positive")
    return normal(x)
"""


@pytest.fixture
def run(tmp_path, client):
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "widths.py").write_text("WIDTH = 1.5")

    def run(baselines, density="gaussian", **options):
        text = f"densities = [{density!r}]\nn = [30]\nreplicates = 6\nbaselines = {baselines}"
        (tmp_path / "study.toml").write_text(text + "\nsnp = false")
        return snpexp.run(tmp_path / "study.toml", tmp_path / "s.zarr", client=client, **options)

    return run


def test_an_own_estimator_is_scored_on_the_same_samples(run):
    cube = run(["mine.py:normal", "silverman"])
    x = stored_sample(cube, "gaussian", 30, 2)
    row = cube.sel(density="gaussian", n=30, replicate=2)
    overlap = stats.norm.pdf(x.mean(), scale=np.hypot(1, 1.5))
    mse = (1 + 1 / 1.5) / (2 * np.sqrt(np.pi)) - 2 * overlap
    assert row.baseline_mse.sel(baseline="mine.py:normal") == pytest.approx(mse, rel=1e-6)
    assert row.bandwidth.sel(baseline="silverman") == snpexp.bandwidth(x, "silverman")


def test_an_exception_fails_that_baseline_in_that_sample_only(run, tmp_path):
    cube = run(["mine.py:fussy", "silverman"]).squeeze()
    positive = [r for r in range(6) if stored_sample(cube, "gaussian", 30, r)[0] > 0]
    (failure,) = failures(tmp_path / "s.zarr")
    assert failure.replicates == positive
    assert 'raise ValueError("the first point is positive")' in failure.message
    assert (cube.status == 1).all()
    assert np.argwhere(cube.baseline_mse.isnull().values).tolist() == [[r, 0] for r in positive]


def test_an_estimator_gets_a_stream_of_its_own(run):
    first = run(["mine.py:jittered"]).baseline_mse
    assert np.unique(first).size == 6
    assert run(["mine.py:jittered"], recompute="mine.py:jittered").baseline_mse.equals(first)


def test_an_edit_is_refused_until_that_estimator_is_recomputed(run, tmp_path):
    before = run(["mine.py:normal", "silverman"]).baseline_mse
    (tmp_path / "widths.py").write_text("WIDTH = 1.0")
    with pytest.raises(ValueError, match=r"--recompute 'mine\.py:normal'"):
        run(["mine.py:normal", "silverman"])
    after = run(["mine.py:normal", "silverman"], recompute=["mine.py:normal"]).baseline_mse
    assert (after < before).sel(baseline="mine.py:normal").all()
    assert (after == before).sel(baseline="silverman").all()


def test_a_store_never_runs_its_own_density(run, tmp_path):
    cube = run(["silverman"], "mine.py:logistic")
    assert stored_sample(cube, "mine.py:logistic", 30, 0, tmp_path / "study.toml").size == 30
    (tmp_path / "mine.py").write_text("raise SystemExit")
    cube = snpexp.open_results(tmp_path / "s.zarr")
    assert cube.m3.item() == pytest.approx(1 / 6)
    with pytest.raises(ValueError, match="own code"):
        stored_sample(cube, "mine.py:logistic", 30, 0)


def test_code_travels_without_its_files(run, tmp_path):
    baselines = [f"{tmp_path}/mine.py:normal"]
    study = pickle.dumps(read_study(densities="sv", n=30, replicates=1, baselines=baselines))
    for file in tmp_path.glob("*.py"):
        file.unlink()
    (baseline,) = pickle.loads(study).baselines.values()
    assert baseline.own(np.zeros(2))(0) == stats.norm(0, 1.5).pdf(0)


def test_the_hash_follows_only_the_functions_that_an_object_can_reach():
    def hashes(text):
        return [
            SourceCode({MAIN: (Path("mine.py"), text)}, name).hash for name in ("fussy", "jittered")
        ]

    fussy, jittered = hashes(MINE)
    assert hashes(MINE + "\n\ndef another(x):\n    pass\n") == [fussy, jittered]
    edited = hashes(MINE.replace("x.sort()", "x += 1"))
    assert edited[0] != fussy
    assert edited[1] == jittered
    assert not {fussy, jittered} & set(hashes(MINE.replace("np\n", "np\nnp.seterr('raise')\n")))


def test_the_hash_of_an_object_follows_its_code_and_state_but_not_its_place():
    def hashed(source, **names):
        return LiveObject.capture(
            eval(source, {"stats": stats, "__name__": "__main__", **names})
        ).hash

    kde = "lambda x: stats.gaussian_kde(x, width)"
    assert hashed(kde, width=0.3) == hashed("\n\n" + kde, width=0.3) != hashed(kde, width=0.4)
    widths = [LiveObject.capture(partial(stats.gaussian_kde, bw_method=w)).hash for w in (1, 1, 2)]
    assert widths[0] == widths[1] != widths[2]


def test_objects_can_be_passed_from_python(client):
    class Triangle:
        def pdf(self, x):
            return np.maximum(1 - np.abs(x), 0)

        def rvs(self, size, random_state):
            return random_state.triangular(-1, 0, 1, size)

    baselines = {"kde": stats.gaussian_kde, "true": lambda x: Triangle()}
    study = {"densities": [Triangle()], "n": [40], "replicates": 2, "baselines": baselines}
    mse = snpexp.run(study, snp=False, client=client).baseline_mse.sel(density="Triangle")
    assert (mse.sel(baseline="true") < 1e-8).all()
    assert (mse.sel(baseline="kde") > 1e-4).all()


def test_a_density_that_fails_to_draw_is_recorded_and_not_redrawn(client):
    class Moody:
        pdf = staticmethod(stats.norm.pdf)

        def rvs(self, size, random_state):
            return random_state.normal(size=size) * (np.nan if size == 33 else 1)

    cube = snpexp.run(densities=Moody(), n=[32, 33], replicates=2, snp={"max_K": 1}, client=client)
    assert cube.status.values.tolist() == [[[1, 1], [4, 4]]]
    assert cube.selected_K.sel(n=33).isnull().all()


def test_scipys_newer_normal_keeps_its_parameters_in_a_pickle():
    mixture = stats.Mixture([stats.Normal(mu=-2, sigma=1), stats.Normal(mu=2, sigma=3)])
    assert LiveObject.capture(mixture).load().pdf(0.5) == mixture.pdf(0.5)


def test_each_file_gets_its_own_neighbours_and_packages_wherever_it_loads(tmp_path):
    codes = []
    for folder in (tmp_path / "p", tmp_path / "q"):
        (folder / "lib").mkdir(parents=True)
        (folder / "est.py").write_text("def name():\n import lib.a\n return lib.a.NAME")
        (folder / "lib/a.py").write_text("from . import b\nNAME = b.NAME")
        (folder / "lib/b.py").write_text("from utils import NAME")
        (folder / "utils.py").write_text(f"NAME = {folder.name!r}")
        codes.append(SourceCode.read(folder / "est.py", "name"))
        shutil.rmtree(folder)
    functions = [code.load() for code in codes]
    assert [function() for function in functions] == ["p", "q"]
    assert codes[0].hash != codes[1].hash


def test_another_estimator_with_its_import_and_heading_leaves_the_hash_alone():
    old = "import math\ndef first(x):\n    return math.pi\n"
    new = f"import os\n{old}\n# A second one\ndef second(x):\n    return os.sep\n"
    texts = old, new, old.replace("import math", "import cmath as math")
    hashes = [SourceCode({MAIN: (Path("mine.py"), text)}, "first").hash for text in texts]
    assert hashes[0] == hashes[1] != hashes[2]


def test_an_objects_hash_and_pickle_cover_the_helper_module_that_it_uses(monkeypatch):
    helper = ModuleType("my_helper")
    exec("WIDTH = 1\ndef width():\n    return WIDTH", vars(helper))
    monkeypatch.setitem(sys.modules, "my_helper", helper)
    before = LiveObject.capture(lambda: helper.width())
    helper.WIDTH = 3
    assert LiveObject.capture(lambda: helper.width()).hash != before.hash
    del sys.modules["my_helper"]
    assert before.load()() == 1
