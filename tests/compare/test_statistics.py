"""The statistics, checked against SciPy."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from migrate.compare.statistics import (
    compute_difference_interval,
    compute_sign_flip_p_value,
    compute_wilson_interval,
)


@pytest.mark.parametrize(
    ("wins", "losses", "ties"), [(7, 0, 33), (3, 9, 0), (5, 5, 1), (1100, 1000, 5)]
)
def test_integer_differences_match_sign_test(wins, losses, ties):
    differences = [Fraction(1)] * wins + [Fraction(-1)] * losses + [Fraction(0)] * ties
    assert compute_sign_flip_p_value(differences) == pytest.approx(
        stats.binomtest(wins, wins + losses).pvalue
    )


@given(st.lists(st.fractions(-1, 1, max_denominator=4), min_size=2, max_size=9))
def test_fractional_differences_match_permutation_test(differences):
    twelfths = [float(difference * 12) for difference in differences]
    exact = stats.permutation_test(
        [twelfths], np.sum, permutation_type="samples", n_resamples=np.inf
    )
    assert compute_sign_flip_p_value(differences) == pytest.approx(exact.pvalue)


@pytest.mark.parametrize(("passed", "cases"), [(0, 5), (31, 40), (12, 12)])
def test_rate_has_wilsons_interval(passed, cases):
    expected = stats.binomtest(passed, cases).proportion_ci(method="wilson")
    assert compute_wilson_interval(passed / cases, cases) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("cases", "win", "loss"), [(10, 0.0, 0.1), (30, 0.05, 0.15), (60, 0.3, 0.1)]
)
def test_difference_interval_has_nominal_coverage(cases, win, loss):
    coverage = 0
    for wins in range(cases + 1):
        for losses in range(cases + 1 - wins):
            ties = cases - wins - losses
            low, high = compute_difference_interval([1] * wins + [-1] * losses + [0] * ties)
            if low <= win - loss <= high:
                coverage += stats.multinomial.pmf(
                    [wins, losses, ties], cases, [win, loss, 1 - win - loss]
                )
    assert coverage > 0.94


def test_many_varied_differences_give_normal_approximation():
    differences = [Fraction((-1) ** (n % 3 == 0 or n % 7 == 0), n) for n in range(20, 120)]
    sampled = stats.permutation_test(
        [[*map(float, differences)]],
        np.sum,
        permutation_type="samples",
        n_resamples=8_000,
        random_state=1,
    )
    assert compute_sign_flip_p_value(differences) == pytest.approx(sampled.pvalue, abs=0.02)


def test_interval_of_difference_is_bonett_and_prices():
    wins, losses = (12 + 1) / (50 + 2), (3 + 1) / (50 + 2)
    error = ((wins + losses - (wins - losses) ** 2) / (50 + 2)) ** 0.5
    expected = stats.norm.interval(0.95, wins - losses, error)
    assert compute_difference_interval([1] * 12 + [-1] * 3 + [0] * 35) == pytest.approx(expected)
