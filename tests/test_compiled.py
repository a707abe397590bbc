"""The cache of compiled kernels, on a small package that is edited and imported afresh."""

import importlib
import sys

import numba
import pytest

from snpexp import compiled

FILES = {
    "__init__": "",
    "constants": "FACTOR = 2\n",
    "inner": "from snpexp.compiled import kernel\nfrom toy.constants import (\n    FACTOR,\n)\n"
    "@kernel\ndef scale(x):\n    return FACTOR * x\n",
    "outer": "from snpexp.compiled import entry\nfrom toy import inner\n"
    "@entry\ndef run(x):\n    return inner.scale(x)\n",
    "unrelated": "",
}


@pytest.fixture
def toy(tmp_path, monkeypatch):
    (tmp_path / "toy").mkdir()
    for name, text in FILES.items():
        (tmp_path / f"toy/{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    return tmp_path / "toy"


def run_afresh():
    """The kernel's result as a new process would find it, and whether it came from the cache."""
    compiled._source.cache_clear()
    compiled._source_stamp.cache_clear()
    try:
        importlib.import_module("toy.unrelated")
        run = importlib.import_module("toy.outer").run
        return run(10), bool(run.stats.cache_hits)
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]


def test_an_edit_recompiles_just_the_kernels_that_draw_on_it(toy):
    assert run_afresh() == (20, False)
    (toy / "unrelated.py").write_text("EDITED = True\n")
    assert run_afresh() == (20, True)
    (toy / "inner.py").write_text(FILES["inner"].replace("*", "+"))
    assert run_afresh() == (12, False)
    (toy / "constants.py").write_text("FACTOR = 3\n")
    assert run_afresh() == (13, False)


@pytest.mark.parametrize("chosen_folder", [False, True])
def test_a_read_only_install_caches_elsewhere(toy, tmp_path, monkeypatch, chosen_folder):
    (toy / "__pycache__").touch()  # a file in the folder's place, which stops even root
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    if chosen_folder:
        monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "chosen"))
    assert [run_afresh(), run_afresh()] == [(20, False), (20, True)]
    assert list((tmp_path / ("chosen" if chosen_folder else "home")).rglob("*.nbi"))
    (toy / "constants.py").write_text("FACTOR = 3\n")
    assert run_afresh() == (30, False)
