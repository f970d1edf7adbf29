"""Each kernel against an independent way of getting the same numbers."""

import numpy as np
import pytest
from scipy import stats
from scipy.interpolate import RegularGridInterpolator
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import Lasso, LinearRegression, Ridge

from outlier_core import OutlierDetector
from outlier_core.numerics import ridge
from outlier_core.numerics.bagging import LinearEnsemble
from outlier_core.numerics.broken_line import broken_line
from outlier_core.numerics.cutoff import cutoff, tail, tail_with_copies
from outlier_core.numerics.least_squares import LeastSquares, with_intercept
from outlier_core.numerics.mean_shift import lasso_on_gram
from outlier_core.numerics.null import Null
from outlier_core.numerics.repetition import repeat_until_stable
from outlier_core.numerics.surfaces import fit_surface, surface
from outlier_core.numerics.transform import Transform
from outlier_core.stages.learners.levels import level_medians

each_seed = pytest.mark.parametrize("seed", range(4))


def regression(seed, n=60, p=5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    return X, X @ rng.normal(size=p) + rng.normal(size=n), rng.uniform(0.2, 2, n) * (rng.random(n) > 0.1)


def left_out(model, X, y, weights):
    others = ~np.eye(len(y), dtype=bool)
    return [model.fit(X[rows], y[rows], weights[rows]).predict(X[~rows])[0] for rows in others]


@each_seed
def test_deleted_residuals_are_those_of_literal_refits(seed):
    X, y, weights = regression(seed)
    A = with_intercept(X)
    residuals, leverage = LeastSquares.fit(A, y, weights).deleted(A, y, weights)
    np.testing.assert_allclose(y - residuals, left_out(LinearRegression(), X, y, weights), atol=1e-7)
    others = np.linalg.inv((A[1:].T * weights[1:]) @ A[1:])
    assert leverage[0] == pytest.approx(A[0] @ others @ A[0])


@pytest.mark.parametrize("p", [5, 90])
def test_ridge_predictions_are_those_of_literal_refits(monkeypatch, p):
    X, y, weights = regression(0, p=p)
    monkeypatch.setattr(ridge._Spectrum, "best_penalty", lambda _: (0.0, 3.0))
    model, held_out = ridge.fit_ridge(X, y, weights)
    np.testing.assert_allclose(model.coef, Ridge(3.0).fit(X, y, weights).coef_, atol=1e-8)
    np.testing.assert_allclose(held_out, left_out(Ridge(3.0), X, y, weights), atol=1e-7)


def test_kernel_predictions_are_those_of_literal_refits():
    X, y, weights = regression(0)
    learner = ridge.KernelRidgeLearner(X, y, weights > 0, np.ones(5))
    model, held_out = learner.fit(y, weights)
    kernel = Matern(np.sqrt(3), nu=1.5)(X @ model.metric)
    for row in range(len(y)):
        rows = np.flatnonzero((weights > 0) & (np.arange(len(y)) != row))
        noisy = kernel[np.ix_(rows, rows)] + np.diag(learner._penalty / weights[rows] + 1e-8)
        literal = kernel[row, rows] @ np.linalg.solve(noisy, y[rows] - model.intercept) + model.intercept
        assert held_out[row] == pytest.approx(literal, abs=1e-3)


@each_seed
def test_the_lasso_equals_scikit_learns(seed):
    X, y, _ = regression(seed, p=12)
    ours = lasso_on_gram(X.T @ X, y @ X, np.full(12, 0.3 * len(y)), np.zeros(12))
    np.testing.assert_allclose(ours, Lasso(0.3, fit_intercept=False, tol=1e-12).fit(X, y).coef_, atol=1e-6)


@each_seed
def test_no_sub_model_that_judges_a_row_has_seen_it(seed):
    X, y, _ = regression(seed, n=203)
    ensemble, weights = LinearEnsemble(with_intercept(X), np.random.default_rng(seed)), np.ones(203)
    before = ensemble.held_out(y, weights)[0]
    after = ensemble.held_out(y + 100 * (np.arange(203) == 7), weights)[0]
    assert after[7] == pytest.approx(before[7], abs=1e-4) and np.abs(after - before).max() > 0.1


def test_the_loop_ends_on_a_cycle():
    rounds, _ = repeat_until_stable(lambda aside: (np.roll(aside, 1), None), np.eye(3, dtype=bool)[0], 30)
    assert len(rounds) == 3


@each_seed
def test_level_medians(seed):
    rng = np.random.default_rng(seed)
    codes, values = rng.choice([0, 1, 3, 299], 50), rng.normal(size=50)
    medians, counts = level_medians(codes, values, 301)
    assert medians[counts > 0].tolist() == pytest.approx(
        [np.median(values[codes == c]) for c in np.unique(codes)]
    )


@pytest.mark.parametrize("degrees", [2.0, 4.0, 30.0, 1e6])
def test_scores_and_limits_are_students(degrees):
    null, z = Null(0.1, (0.8, 1.3), (degrees, 7.0)), np.r_[np.linspace(-25, 25, 1001), 1e6]
    t = np.abs(z - 0.1) / np.where(z > 0.1, 1.3, 0.8)
    exact = -(stats.t.logsf(t, np.where(z > 0.1, 7, degrees)) + np.log(2)) / np.log(10)
    np.testing.assert_allclose(null.score(z), exact, atol=1e-5)
    np.testing.assert_allclose(null.score(np.array(null.limits(4.5))), 4.5, atol=1e-5)
    assert (np.diff(null.score(-np.logspace(0, 100, 300))) > 0).all()


@pytest.mark.parametrize(("degrees", "low", "high"), [(4, 4, 4.5), (8, 6.5, 9), (1e6, 60, 1e6)])
def test_the_null_recovers_its_shape_whatever_the_outliers(degrees, low, high):
    z = 1.1 * np.random.default_rng(0).standard_t(degrees, 50_000)
    null = Null.fit(np.r_[z, np.full(5000, 30)], 1e6)
    assert low <= null.degrees[0] <= high and null.scales[0] == pytest.approx(1.1, rel=0.03)


@each_seed
def test_every_transform_inverts_and_has_the_slope_it_claims(seed):
    y = np.random.default_rng(seed).lognormal(size=200)
    probes = np.r_[y, 0, -5]
    options = Transform.learn(y).rescalings(y)
    assert len(options) == 4
    for target in options:
        np.testing.assert_allclose(target.inverse(target.forward(probes)), probes, atol=1e-9)
        slope = (target.forward(probes + 1e-7) - target.forward(probes - 1e-7)) / 2e-7
        np.testing.assert_allclose(np.log(slope), target.log_slope(probes), atol=1e-4)


@pytest.mark.parametrize("sensitivity", [0.01, 0.05, 0.2])
def test_the_sensitivity_is_the_chance_that_exact_p_values_get_a_flag(sensitivity):
    scores = -np.log10(np.random.default_rng(0).random((4000, 500)))
    alarms = np.mean([row.max() > cutoff(tail(row), 500, sensitivity) for row in scores])
    assert 0.6 * sensitivity < alarms < sensitivity + 2 * np.sqrt(sensitivity / 4000)


def test_the_sensitivity_holds_through_the_whole_detector():
    rng = np.random.default_rng(0)
    tables = rng.normal(size=(200, 200, 4))
    alarms = [OutlierDetector().fit(t[:, :3], t[:, 0] + t[:, 3]).outlier_mask_.any() for t in tables]
    assert np.mean(alarms) < 0.05 + 2 * np.sqrt(0.05 / 200)


@each_seed
def test_the_cut_off_does_not_depend_on_the_batches(seed):
    rng = np.random.default_rng(seed)
    scores = rng.permutation(np.r_[-np.log10(rng.random(20_000)), rng.uniform(1, 9, 500)])
    in_batches = np.concatenate([tail(batch) for batch in np.array_split(scores, 7)])
    assert cutoff(in_batches, len(scores), 0.05) == cutoff(tail(scores), len(scores), 0.05)


def test_errors_that_overlap_the_noise_are_flagged_down_to_even_odds():
    rng = np.random.default_rng(0)
    good, errors = -np.log10(rng.random(200_000)), rng.uniform(0, 10, 5000)
    # Good rows thin out as n ln(10) 10^-score, and equal the errors' 500 a decade at this score.
    even = np.log10(len(good) * np.log(10) / 500)
    found = cutoff(tail(np.r_[good, errors]), 205_000, 0.05)
    mistakes = [np.sum(good > score) + np.sum(errors <= score) for score in (found, even)]
    assert mistakes[0] <= 1.02 * mistakes[1]


def test_a_surface_is_bilinear_interpolation_and_its_fit_ignores_errors():
    rng = np.random.default_rng(0)
    xs, ys, heights = np.array([0, 0.2, 0.7, 1]), np.array([0, 0.5, 1.0]), rng.normal(size=12)
    x, y = rng.uniform(size=(2, 5000))
    z = RegularGridInterpolator((xs, ys), heights.reshape(4, 3))(np.c_[x, y])
    np.testing.assert_allclose(surface(x, y, xs, ys, heights), z, atol=1e-12)
    noisy = z + 0.05 * rng.normal(size=5000) + 30 * (np.arange(5000) < 100)
    np.testing.assert_allclose(fit_surface(x, y, xs, ys, noisy), heights, atol=0.06)


def test_the_copies_of_one_unlucky_row_are_no_excess_of_errors():
    scores = np.r_[-np.log10((np.arange(400) + 0.5) / 400), np.full(150, 2.2)]
    in_batches = np.concatenate([tail_with_copies(batch) for batch in np.array_split(scores, 9)])
    assert cutoff(in_batches, 550, 0.05) == cutoff(tail_with_copies(scores), 550, 0.05) > scores.max()
    scores[400:] += np.linspace(0, 0.3, 150)
    assert cutoff(tail_with_copies(scores), 550, 0.05) < 2.2


@pytest.mark.parametrize("n_knots", [1, 2, 17, 100, 300])
def test_a_broken_line_is_numpys_interpolation(n_knots):
    rng = np.random.default_rng(n_knots)
    xs, ys = np.sort(rng.normal(size=n_knots)), rng.normal(size=n_knots)
    values = np.r_[2 * rng.normal(size=500), xs, np.nan, np.inf, -np.inf]
    np.testing.assert_allclose(broken_line(values, xs, ys), np.interp(values, xs, ys), atol=1e-9)
