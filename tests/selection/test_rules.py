import numpy as np
import pytest

from snpexp import InputError
from snpexp.selection.rules import RULES, Curves, choose, last_drop


def chosen(rule, **curves):
    arrays = {name: np.array(curve, float) for name, curve in curves.items()}
    index = np.arange(len(next(iter(arrays.values()))))
    return choose(RULES.get(rule, rule), Curves(100, index, arrays))


def test_ties_go_to_the_simpler_fit_and_a_missing_curve_gives_no_answer():
    curves = {"bic": [3, 2, 1, 1], "aic": [1, 1, 1, 1], "cvh": [2, 1, 1, 3], "risk": [2, 2, 3, 0]}
    curves |= {"cvl": [np.nan] * 4, "cv_loglik": [-np.inf, -3, -2, -2]}
    curves |= {"fold_m1": np.c_[curves["cvh"], curves["cvh"]], "fold_m2": np.zeros((4, 2))}
    assert {rule: chosen(rule, **curves) for rule in RULES} == {
        "bic": 2,
        "aic": 0,
        "cvl": None,
        "cvh": 1,
        "cvh_bic": 2,
        "last_drop": 1,
        "oracle": 3,
        "cv_loglik": 2,
        "cvh_1se": 1,
    }


def test_a_curve_that_is_infinite_throughout_gives_no_answer():
    assert chosen("cv_loglik", cv_loglik=[-np.inf] * 3) is None
    assert chosen("oracle", risk=[np.inf] * 3) is None


@pytest.mark.parametrize(("scatter", "expected"), [(0.1, 3), (1.0, 2), (4.0, 1)])
def test_the_one_standard_error_rule(scatter, expected):
    cvh = np.array([9, 3, 1.5, 1, 2])
    terms = cvh[:, None] + scatter * np.array([1, -1, 1, -1])  # an error of scatter / √3
    assert chosen("cvh_1se", cvh=cvh, fold_m1=terms + 2, fold_m2=np.ones((5, 4))) == expected


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        ([10, 9.9, 4, 3.9, 1, 0.9, 0.8], 4),
        ([10, 2, 8, 1.9, np.nan], 1),  # coming back from a bump is no drop
        ([1, 2, 3], 0),
        ([1], 0),
    ],
)
def test_last_drop(curve, expected):
    assert last_drop(np.array(curve, dtype=float)) == expected


@pytest.mark.parametrize(("scatter", "expected"), [(1.5, 3), (2.0, 1)])
def test_a_drop_must_stand_out_from_the_scatter_of_the_blocks(scatter, expected):
    cvh = np.array([10.0, 5, 7, 4])
    folds = cvh[:, None] + [100, -100, 0, 0, np.nan]  # what all degrees share does not count
    folds[3] += scatter * np.array([1, -1, 1, -1, np.nan])  # an error of scatter / √3
    assert chosen("last_drop", cvh=cvh, fold_m1=folds, fold_m2=0 * folds) == expected


@pytest.mark.parametrize("lowest", [np.argmin, np.nanargmin])
def test_a_users_rule_that_needs_a_missing_curve_has_no_answer(lowest):
    def penalised(curves):
        return lowest(curves["parameters"] - curves["loglik"])

    assert chosen(penalised, loglik=[1, 5, 5], parameters=[1, 2, 3]) == 1
    assert chosen(penalised, loglik=[1, 5, 5], parameters=[np.nan] * 3) is None


@pytest.mark.parametrize("answer", [-1, 3, 0.5, True, "1", np.array([0, 1])])
def test_an_answer_that_is_no_position_is_refused(answer):
    with pytest.raises(InputError, match="from 0 to 2"):
        chosen(lambda _: answer, cvh=[1, 2, 3])


def test_a_rule_cannot_change_the_curves_of_the_next():
    curves = Curves(9, np.arange(2), {"cvh": np.array([1.0, 2]), "fold_m1": np.ones((2, 2))})
    curves["cvh"][0], curves["fold_m1"][0], curves["index"][0] = 7, 7, 7
    assert [curves[name].max() for name in ("cvh", "fold_m1", "index")] == [2, 1, 1]
