from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from snpexp import InputError, emm

RESULT = emm.Result(
    names=("mean", "tiny"),
    parameters=np.array([1234.5678, 2.5e-14]),
    covariance=np.diag([4.0, 1e-30]),
    stretches=np.ones((2, 2)),
    J=3.0,
    df=1,
    t_ratios={"location": 0.5, "spread": -1.732},
    K=1,
    n=1000,
    draws=50_000,
)


def test_the_table():
    assert str(RESULT).splitlines()[2:] == [
        "parameter    estimate   std. error        2.5%       97.5%",
        "mean         1,234.57         2.00    1,230.65    1,238.49",
        "tiny        2.500e-14     1.00e-15   2.304e-14   2.696e-14",
        "",
        "J = 3.00 on 1 degree of freedom, p = 0.0833",
        "",
        "data less model   t-ratio",
        "location             0.50",
        "spread              -1.73",
    ]


@pytest.mark.parametrize("level", [0.5, 0.9, 0.999])
def test_a_linear_model_has_the_normal_interval(level):
    expected = stats.norm.interval(level, RESULT.parameters, RESULT.se)
    np.testing.assert_allclose(RESULT.interval(level), expected)


def test_lopsided_intervals_are_nested_and_may_be_unbounded():
    result = replace(RESULT, stretches=np.array([[0.5, 0.5], [2, np.inf]]))
    low, high = np.stack([result.interval(level) for level in (0.5, 0.9, 0.95)], axis=1)
    assert np.all(np.diff(low, axis=0) < 0) and np.all(np.diff(high, axis=0) > 0)
    assert (low[2, 0], high[2, 0]) == pytest.approx(1234.5678 + 1.96 * np.array([-1, 4]))
    assert "inf" in str(result)


def test_a_level_in_percent_is_refused():
    with pytest.raises(InputError, match="between 0 and 1"):
        RESULT.interval(95)
