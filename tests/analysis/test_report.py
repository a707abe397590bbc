import shutil
import subprocess

import matplotlib.pyplot as plt
import pytest
from numpy.testing import assert_allclose

from snpexp import InputError, analysis
from snpexp.analysis import figures
from snpexp.analysis.report import write_report


@pytest.fixture(autouse=True)
def headless():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def test_the_papers_figure_draws_the_cube_on_the_given_axes(noise):
    figure, ax = plt.subplots()
    assert figures.curves(noise, "a", replicate=3, n=[400], axes=ax) is figure
    sample = noise.sel(density="a", n=400, replicate=3)
    lines = {line.get_label(): line.get_ydata() for line in ax.lines}
    assert_allclose(lines["MSE"], sample.mse)
    assert_allclose(lines["CVH + $M_3$"], sample.cvh + 0.5)
    assert_allclose(lines["cross-validated kernel"], float(sample.baseline_mse[0]))
    marks = {rule: text.xy[0] for text in ax.texts for rule in text.get_text().split(", ")}
    assert marks == {r: int(sample.selected_K.sel(rule=r.lower())) for r in ("BIC", "CVL", "CVH")}


def test_the_heat_map_shows_the_frequencies(noise):
    shown = figures.selection_map(noise, "a").axes[0].collections[0].get_array()
    shares = analysis.selection_frequency(noise).estimate.sel(density="a", rule="bic")
    assert_allclose(shown[:5], shares.T[:5])
    assert shown.mask[5].tolist() == [True, False, False]


def test_misuse_of_a_figure_is_named(noise):
    with pytest.raises(InputError, match="needs 3 axes, not 1"):
        figures.curves(noise, "a", axes=plt.gca())
    with pytest.raises(InputError, match='unknown density "c"'):
        figures.curve_bands(noise, "c")


def test_a_report_of_one_replicate_keeps_users_text_as_text(noise, tmp_path):
    label = r"../<script>$\x_$&%"
    cube = noise.isel(density=[0], n=[1], replicate=[0], baseline=[0])
    *pictures, page = write_report(cube.assign_coords(density=[label]), tmp_path, title=label)
    assert "curves-script-x_.png" in [picture.name for picture in pictures]
    assert all(picture.with_suffix(".pdf").read_bytes()[:4] == b"%PDF" for picture in pictures)
    html = page.read_text(encoding="utf-8")
    assert "<script>" not in html
    assert html.count(" src=") == html.count(' src="data:image/png') == len(pictures)
    if shutil.which("pdflatex"):
        command = ["pdflatex", "-halt-on-error", "all_tables.tex"]
        subprocess.run(command, cwd=tmp_path / "tables", check=True, stdin=subprocess.DEVNULL)


def test_a_report_of_baselines_alone(noise, tmp_path):
    *pictures, _ = write_report(noise.drop_dims(["K", "rule", "fold", "coefficient"]), tmp_path)
    assert [picture.stem for picture in pictures] == ["rates-mse", "rates-hellinger", "chiu"]


def test_a_report_before_any_sample_is_done(noise, tmp_path):
    noise.status[:] = noise.snp_status[:] = noise.baseline_status[:] = 0
    (page,) = write_report(noise, tmp_path)
    assert "0 done, 72 pending" in page.read_text(encoding="utf-8")
