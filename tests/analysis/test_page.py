import re

import pytest

from snpexp import InputError, analysis
from snpexp.analysis import figures
from snpexp.analysis.figures import gallery
from snpexp.analysis.results import Results


def plots(cube, **options):
    entries = gallery.gallery(Results.of(cube, **options), ["mse"], None, every=False)
    return {entry.name: entry for entry in entries if isinstance(entry, gallery.Plot)}


def test_a_report_keeps_users_text_as_text(noise, tmp_path):
    label = r"../<script>$\x_$&%"
    cube = noise.isel(density=[0], n=[1], replicate=[0], rule=[3])[
        ["mse", "cvh", "selected_K", "m3", "sample_m3"]
    ]
    cube = cube.assign_coords(density=[label])
    written = analysis.report(cube, tmp_path, label, loss="mse", names={"cvh": label})
    assert "curves-script-x_.png" in [picture.name for picture in written.figures]
    assert all(path.with_suffix(".pdf").read_bytes()[:4] == b"%PDF" for path in written.figures)
    html = written.page.read_text(encoding="utf-8")
    assert "<script>" not in html
    assert html.count(" src=") == html.count(' src="data:image/png') == len(written.figures)
    assert ">SNP: curves of one sample</a>" in html
    links = set(re.findall(r'href="#(.+?)"', html))
    assert len(links) > len(written.figures) and links <= set(re.findall(r' id="(.+?)"', html))


def test_a_report_before_any_sample_is_done_says_what_it_leaves_out(noise, tmp_path):
    noise.status[:] = noise.snp_status[:] = noise.baseline_status[:] = 0
    written = analysis.report(noise, tmp_path)
    html = written.page.read_text(encoding="utf-8")
    assert not written.figures and "0 done, 72 pending" in html
    assert "rates-mse: no finished sample has these results" in html


def test_an_error_in_a_figure_is_not_swallowed(noise, tmp_path, monkeypatch):
    def refuse(*args, **options):
        raise InputError("a fault")

    monkeypatch.setattr(figures, "rates", refuse)
    with pytest.raises(InputError, match="a fault"):
        analysis.report(noise[["baseline_mse"]], tmp_path)


def test_the_figures_of_baselines_alone(noise):
    found = plots(noise.drop_dims(["K", "rule", "fold"]))
    assert list(found) == ["rates-mse", "rates-hellinger", "chiu"]
    assert [len(plot.draw().axes) for plot in found.values()] == [2, 2, 2]


def test_every_family_and_factor_has_its_figures(study, shares):
    found = plots({label: cube.isel(density=[1], n=[1], rule=[3]) for label, cube in study.items()})
    for name in ("snp-versus-smooth", "smooth-curves-a", "smooth-selected-a", "smooth-bands-a"):
        assert found[name].draw().axes
    found = plots(shares.isel(n=[1], rule=[3]))
    for name in ("against-df", "against-holdout", "curves-t(df=3)", "bands-t(df=3)"):
        assert len(found[name].draw().axes) == 2


def test_a_large_study_has_a_panel_for_each_density(noise, monkeypatch):
    monkeypatch.setattr(gallery, "MOST_PANELS", 10)
    monkeypatch.setattr(gallery, "MOST_DENSITIES", 1)
    found = plots(noise)
    assert "curves-a" not in found
    for name in ("versus-cvh", "curves", "selected", "bands"):
        assert [ax.get_title()[0] for ax in found[name].draw().axes[:2]] == ["B", "A"]
