"""The evidence against a cell is a likelihood ratio."""

import numpy as np
import pytest
from scipy import integrate, stats

from outlier_core.models.table.cutoff import cutoff
from outlier_core.models.table.numbers.tails import Tails, log_error_density
from outlier_core.numerics.cutoff import tail


@pytest.mark.parametrize("least", [0, 0.5])
def test_the_density_of_errors_adds_up_to_about_one(least):
    total = 2 * integrate.quad(lambda d: np.exp(log_error_density(np.array(d), least)), 0, np.inf)[0]
    assert total == pytest.approx(1, abs=0.03)


def test_a_t_tail_is_recovered_among_errors():
    rng = np.random.default_rng(0)
    z = np.r_[rng.standard_t(4, 50_000) * 0.7, rng.choice([-1, 1], 500) * rng.pareto(0.5, 500) / 0.01]
    tails, at = Tails.fit(z, np.empty(0), 0.01, False, False), np.array([-8.0, -4, 4, 8])
    excess = tails.log_good(at) - stats.t.logpdf(at, 4, scale=0.7)
    assert (excess > 0).all() and (excess < 1.2).all()  # it errs towards the heavier tail
    spread = np.full(2, 0.01)
    np.testing.assert_allclose(
        tails.evidence(tails.reach(np.array([2.0, 6]), spread, 1), spread), [2, 6], atol=1e-3
    )


def test_a_lone_flag_needs_n_over_the_sensitivity_and_many_need_less():
    assert cutoff(tail(np.array([4.0])), 1000, 0.05) == pytest.approx(np.log10(1000 / 0.05))
    assert cutoff(tail(np.full(20, 4.0)), 1000, 0.05) < 2
