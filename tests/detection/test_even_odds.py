"""Where a table shows what its errors are like, the cut-off lies where they begin to outnumber good rows."""

import numpy as np
import pytest
from scipy import stats

from detection.tables import Draw
from outlier_core import OutlierDetector
from outlier_core.numerics import cutoff
from outlier_core.numerics.mixture import Mixture, t_density


@pytest.mark.parametrize("degrees", [2.3, 5, 1e6])
def test_the_density_is_students(degrees):
    t = np.linspace(-8, 8, 33)
    np.testing.assert_allclose(t_density(t, degrees), stats.t.pdf(t, degrees), rtol=1e-6)


def test_the_mixture_finds_the_share_of_errors_under_a_heavy_tail():
    rng = np.random.default_rng(0)
    t = np.r_[rng.standard_t(4, 4800), rng.uniform(-40, 40, 200)]
    errors = (np.abs(t) <= 40) / 80
    wrong = Mixture.of(t, np.ones(len(t)), errors).fit(errors).wrong
    true = 0.04 * errors / (0.04 * errors + 0.96 * stats.t.pdf(t, 4))
    assert np.abs(wrong - true).max() < 0.1


def with_slips(y, count=20):
    return y * np.r_[np.resize([10, 0.1], count), np.ones(len(y) - count)]


def test_slips_within_a_wide_noise_are_found_more_often_than_by_p_values_alone():
    table = Draw(4000)
    detector = OutlierDetector().fit(table.X, with_slips(np.exp(0.1 * table.line + 0.7 * table.noise), 80))
    scores, wrong = detector.outlier_scores_, np.arange(table.n) < 80
    by_p_values = scores > cutoff.cutoff(cutoff.tail(scores), table.n, 0.05)
    assert np.sum(detector.outlier_mask_ != wrong) < np.sum(by_p_values != wrong)


def test_slips_do_not_hide_small_errors_of_another_kind():
    table = Draw(2000)
    y = with_slips(500 + 20 * table.line + table.noise)
    y[20:40] += np.resize([-9, 9], 20)
    assert np.flatnonzero(OutlierDetector().fit(table.X, y).outlier_mask_).tolist() == list(range(40))


@pytest.mark.parametrize(
    ("beyond", "usual", "expected"), [(20, 4, 3), (20, 2, 3), (5, 4, 4), (5, 2, 3), (60, 4, 4), (60, 2, 2)]
)
def test_the_fits_cutoff_holds_only_for_a_table_with_as_many_errors(beyond, usual, expected):
    tail = cutoff.tail(np.r_[np.full(beyond, 9.0), np.zeros(1000 - beyond)])
    assert cutoff.as_fitted(usual, tail, 1000, score=3, share=0.02) == expected
