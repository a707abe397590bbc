import numpy as np
import pytest

import snpexp
from snpexp.emm import conditions
from snpexp.emm.conditions import Conditions, auxiliary, bounded_scores

X = snpexp.density("bimodal").rvs(500, 1)


def test_without_damping_the_scores_are_those_of_the_fit(monkeypatch):
    monkeypatch.setattr(conditions, "DAMPING", 0.0)
    fit, y = snpexp.fit(X, 2), np.linspace(-1, 1, 9)
    scales = [fit.sigma, fit.sigma, 0.5, 0.5, 0.5]
    assert bounded_scores(fit, y) == pytest.approx(fit.score(y) * scales, abs=2e-3)


def test_the_scores_have_no_spike_at_a_root():
    fit = snpexp.SNPFit(0.0, 1.0, np.array([0, np.sqrt(1 - 1e-5)]), 0.0, True)
    y = np.linspace(-0.1, 0.1, 2001)
    assert np.abs(fit.score(y)).max() > 100
    assert np.abs(bounded_scores(fit, y)).max() < 1


def test_masses_give_the_means_of_the_interpolated_conditions():
    found = Conditions(X, *auxiliary(X, 3, 5, transform=True))
    draws = np.random.default_rng(1).standard_cauchy(3000)
    naive = [np.interp(found.scale(draws), found.nodes, column).mean() for column in found.table.T]
    assert found.masses(np.split(draws, [1000])) @ found.table == pytest.approx(naive)
    assert np.cov(found.table.T, aweights=found.observed, ddof=0) == pytest.approx(np.eye(7))


def test_the_default_degree_follows_the_last_drop_above_its_floor():
    claw = snpexp.density("claw").rvs(2000, 1)
    assert auxiliary(claw, 1, None, transform=True)[1].K > 8
    assert auxiliary(snpexp.density("gaussian").rvs(500, 1), 1, None, transform=True)[1].K == 4
