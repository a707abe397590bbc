import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from snpexp import InputError, emm


def normal(parameters, size, rng):
    return rng.normal(*parameters, size)  # raises at a negative scale


def sv(rho, size, rng):
    return rho[0] + np.exp(rho[1] + rho[2] * rng.normal(size=size)) * rng.normal(size=size)


def gamma(parameters, size, rng):
    return rng.gamma(*parameters, size)


def student(parameters, size, rng):
    return parameters[0] + parameters[1] * rng.standard_t(parameters[2], size)


def mixture(parameters, size, rng):
    share, mean1, sd1, mean2, sd2 = parameters
    first = rng.random(size) < share
    return np.where(first, rng.normal(mean1, sd1, size), rng.normal(mean2, sd2, size))


def sample(simulate, parameters, n=1000, seed=1):
    return simulate(parameters, n, np.random.default_rng(seed))


def quick(x, simulate, start, **options):
    return emm.estimate(x, simulate, start, **{"K": 4, "draws": 10_000} | options)


X = sample(normal, [1, 2])
RETURNS = sample(sv, [0, -1, 0.5])


@pytest.mark.parametrize(("n", "draws"), [(200, None), (1000, 1000), (50_000, 200_000)])
def test_a_normal_model_has_the_textbook_errors_and_the_simulations_share(n, draws):
    x = sample(normal, [1, 2], n)
    result = emm.estimate(x, normal, [0, 1], draws=draws)
    textbook = x.std() * np.sqrt([1 / n, 1 / (2 * n)])
    assert result.se == pytest.approx(textbook * np.sqrt(1 + n / result.draws), rel=0.08)
    assert np.all(np.abs(result.parameters - [x.mean(), x.std()]) < 2.5 * result.se)


def test_rejection_sampling_agrees_with_maximum_likelihood():
    x = sample(gamma, [2, 3])
    result = emm.estimate(x, gamma, [50, 0.001])
    shape, _, scale = stats.gamma.fit(x, floc=0)
    assert np.all(np.abs(result.parameters - [shape, scale]) < 0.7 * result.se)


def test_an_exponential_mean_has_the_exact_interval():
    x = np.random.default_rng(1).exponential(3, 60)
    result = emm.estimate(x, lambda p, size, rng: rng.exponential(p[0], size), 1)
    exact = 2 * x.size / stats.chi2.ppf([0.975, 0.025], 2 * x.size)
    assert np.ravel(result.interval()) / result.parameters == pytest.approx(exact, rel=0.03)


def test_a_cauchy_model_has_the_fisher_information():
    def cauchy(parameters, size, rng):
        return parameters[0] + parameters[1] * rng.standard_cauchy(size)

    result = emm.estimate(sample(cauchy, [1, 2]), cauchy, [0, 1])
    assert result.se == pytest.approx(result.parameters[1] * np.sqrt(2 / 1000), rel=0.08)


def test_a_mixture_of_five_parameters_whose_draws_jump():
    truth = [0.35, -1.5, 0.6, 1.5, 1]
    result = emm.estimate(sample(mixture, truth), mixture, [0.5, -1, 1, 1, 1])
    assert np.all(np.abs(result.parameters - truth) < 3 * result.se)
    assert result.K >= 10
    assert result.df == result.K + 2 - 5


def test_errors_and_the_test_statistics_are_calibrated():
    results = [quick(sample(gamma, [2, 3], 500, s), gamma, [2, 2], seed=s) for s in range(40)]
    z = np.array([(result.parameters - [2, 3]) / result.se for result in results])
    assert np.sqrt(np.mean(z**2)) == pytest.approx(1, abs=0.25)
    assert stats.kstest([result.p_value for result in results], "uniform").pvalue > 0.01
    assert np.std([list(r.t_ratios.values()) for r in results]) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_change_nothing(unit):
    plain = emm.estimate(RETURNS, sv, [0, -1, 0.3], draws=10_000)
    scaled = emm.estimate(unit * RETURNS, sv, [0, -1, 0.3], draws=10_000)
    back = (scaled.parameters - [0, np.log(unit), 0]) / [unit, 1, 1]
    assert np.all(np.abs(back - plain.parameters) < 0.02 * plain.se)
    assert scaled.se / [unit, 1, 1] == pytest.approx(plain.se, rel=0.02)
    assert pytest.approx((plain.K, plain.J), rel=0.01) == (scaled.K, scaled.J)


@pytest.mark.parametrize("start", [[5, 3, 2], [0, 0, 0], [-100, -8, 1], [0, 1, 0.3]])
def test_poor_starts_reach_one_estimate_with_the_sign_of_the_start(start):
    good, poor = quick(RETURNS, sv, [0, -1, 0.5]), quick(RETURNS, sv, start)
    assert np.all(np.abs(poor.parameters - good.parameters) < 0.05 * good.se)


def test_a_negative_start_keeps_its_sign():
    assert quick(RETURNS, sv, [0, 1, -0.3]).parameters[2] == pytest.approx(-0.5, abs=0.12)


def test_nan_outside_the_model_is_avoided():
    def by_variance(parameters, size, rng):
        return parameters[0] + np.sqrt(parameters[1]) * rng.normal(size=size)

    assert quick(X, by_variance, [0, 1e4]).parameters[1] == pytest.approx(X.var(), rel=0.05)


@pytest.mark.filterwarnings("ignore:The data do not bound")
def test_degrees_of_freedom_that_the_data_do_not_bound():
    low, high = emm.estimate(X, student, [0, 1, 10]).interval()
    assert high[2] == np.inf
    assert low[1] < 2 < high[1]


def test_a_wrong_model_is_rejected_and_the_t_ratios_say_why():
    for x, feature in ((RETURNS, "kurtosis"), (sample(gamma, [4, 1]), "skewness")):
        result = quick(x, normal, [0, 1])
        assert result.p_value < 1e-6
        assert max(result.t_ratios, key=result.t_ratios.get) == feature
        assert "does not fit" in str(result)


def test_an_estimate_at_an_edge_has_a_note():
    def capped(parameters, size, rng):
        return normal(parameters, size, rng) * (np.nan if parameters[1] > 1.7 else 1)

    with pytest.warns(UserWarning, match="sd is at an edge.*NaN"):
        result = quick(X, capped, [0, 1], names=["mean", "sd"])
    assert result.parameters[1] == pytest.approx(1.7, abs=0.02)
    assert result.notes[0] in str(result)


def test_the_seed_fixes_the_result_and_is_not_the_seed_of_the_data():
    first, again, other = (quick(X, normal, [0, 1], draws=1000, seed=s) for s in (1, 1, 2))
    assert str(first) == str(pickle.loads(pickle.dumps(again))) != str(other)
    assert first.J > 0.1  # it would be zero if the draws were the data


UNIDENTIFIED = {
    "does not depend on c": lambda p, size, rng: rng.normal(p[0], p[1], size),
    "a is offset by c": lambda p, size, rng: rng.normal(p[0] + p[2], p[1], size),
    "b is offset by c": lambda p, size, rng: rng.normal(p[0], p[1] * p[2], size),
    "not identified": lambda p, size, rng: rng.normal(p[0], p[1], size) + rng.normal(0, p[2], size),
}


@pytest.mark.parametrize("cause", UNIDENTIFIED)
def test_a_model_that_is_not_identified(cause):
    with pytest.raises(InputError, match=cause):
        quick(X, UNIDENTIFIED[cause], [0, 1, 2], names=["a", "b", "c"])


def test_a_parameter_that_runs_off():
    with pytest.raises(InputError, match=r"did not converge: parameters\[0\] runs off"):
        quick(X + 3, lambda p, size, rng: rng.normal(np.tanh(p[0]), 2, size), [0])


def test_a_search_that_runs_out_of_steps(monkeypatch):
    monkeypatch.setattr("snpexp.emm.descent.MAX_STEPS", 0)
    with pytest.raises(InputError, match="did not converge in"):
        quick(X, normal, [0, 1])


@pytest.mark.parametrize(
    ("simulate", "cause"),
    [
        (lambda p, size, rng: normal(p, size, np.random.default_rng()), "ignores rng"),
        (lambda p, size, rng: normal(p, size, np.random.default_rng(1)), "ignores rng"),
        (lambda p, size, rng: np.full(size, p[0]), "no spread"),
        (lambda p, size, rng: np.log(normal(p, size, rng)), "NaN"),
        (lambda p, size, rng: np.log(4 + normal(p, size, rng)), "NaN"),
        (lambda p, size, rng: normal(p, 10, rng), "shape"),
        (lambda p, size, rng: None, "array of numbers"),
        (lambda p, size: p, "raised TypeError"),
    ],
)
def test_a_faulty_simulator(simulate, cause):
    with pytest.raises(InputError, match=cause):
        quick(X, simulate, [-1, 1])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"x": X[:10]}, "50 to"),
        ({"x": np.sign(X)}, "discrete"),
        ({"start": []}, "1 to 30"),
        ({"start": [0, np.nan]}, "finite"),
        ({"start": {"mean": 0}}, "list of numbers"),
        ({"K": 2.5}, "whole number"),
        ({"K": 0, "simulate": sv, "start": [0, 1, 1]}, "2 conditions"),
        ({"draws": 5}, "draws must"),
        ({"seed": -1}, "seed must"),
        ({"names": "ab"}, "one name for each"),
    ],
)
def test_bad_arguments(options, cause):
    with pytest.raises(InputError, match=cause):
        emm.estimate(**{"x": X, "simulate": normal, "start": [0, 1]} | options)


def test_the_bundled_experiment_runs(tmp_path, monkeypatch):
    script = runpy.run_path(str(Path(__file__).parents[2] / "experiments" / "emm_samples.py"))
    settings = {"REPLICATES": 2, "DEGREES": [2, 4], "MODELS": {"orln": script["MODELS"]["orln"]}}
    script["main"].__globals__.update(settings)
    monkeypatch.chdir(tmp_path)
    script["main"]()
    assert "orln,last_drop,rho3" in Path("results/tables/emm-samples.csv").read_text()
    assert Path("results/figures/emm-samples.png").exists()
