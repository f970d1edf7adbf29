"""Each numerical kernel against an independent way to the same answer."""

from itertools import combinations

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVR

from outlier_core.numerics.least_squares import with_intercept
from outlier_core.numerics.pls import cross_validated_pls, pls_paths
from outlier_core.numerics.svr import SvrSettings, fit_svr, tune_svr, widest_gamma
from outlier_core.papers.ipod import Ipod
from outlier_core.papers.lad import lad_lasso, least_absolute
from outlier_core.papers.lts import least_trimmed_squares


def correlated(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    return X, X[:, :3] @ [1, -2, 3] + rng.normal(size=n)


def centred_sums(X, y):
    X = X - X.mean(axis=0)
    return X.T @ X, X.T @ y


def test_pls_paths_equal_pls_regression_for_every_number_of_components():
    tables = [correlated(80, 20, seed) for seed in range(3)]
    grams, moments = map(np.array, zip(*(centred_sums(*table) for table in tables), strict=True))
    for (X, y), path in zip(tables, pls_paths(grams, moments, 15), strict=True):
        expected = [PLSRegression(a, scale=False).fit(X, y).coef_[0] for a in range(1, 16)]
        np.testing.assert_allclose(path, expected, atol=1e-9)


def test_pls_path_stays_level_past_the_rank():
    X, y = correlated(40, 4)
    X = np.c_[X, X, np.zeros(40)]
    gram, moment = centred_sums(X, y)
    path = pls_paths(gram[None], moment[None], 30)[0]
    np.testing.assert_allclose(path[3:], np.tile(np.linalg.pinv(gram) @ moment, (6, 1)), atol=1e-7)
    assert not pls_paths(gram[None], 0 * moment[None], 30).any()


@pytest.mark.parametrize(("n", "p"), [(61, 12), (40, 150)], ids=["by Gram matrices", "by rows"])
def test_batched_pls_equals_a_grid_search_over_pls_regression(n, p):
    X, y = correlated(n, p)
    X[:, 3] = np.arange(n) == 5  # constant in some samples and folds
    X[7, 4] = 1e9
    X[:, 5] += 1e6
    samples = np.random.default_rng(1).integers(n, size=(30, n))
    coef, intercept = cross_validated_pls(X, y, samples, 6)
    for b in range(0, 30, 4):
        rows = samples[b]
        search = GridSearchCV(PLSRegression(), {"n_components": range(1, 7)}, cv=2).fit(X[rows], y[rows])
        np.testing.assert_allclose(X @ coef[b] + intercept[b], search.predict(X), rtol=1e-6, atol=1e-6)


def test_weighted_svr_equals_scikit_learn_on_repeated_rows():
    X, y = correlated(60, 4)
    times = np.random.default_rng(0).integers(1, 4, 60)
    many_X, many_y = X.repeat(times, axis=0), y.repeat(times)
    oracle = SVR(gamma=0.25, C=4, epsilon=0.1).fit(many_X, (many_y - many_y.mean()) / many_y.std())
    model = fit_svr(X, y, SvrSettings(0.25, 4, 0.1), times)
    np.testing.assert_allclose(model.predict(X), oracle.predict(X) * many_y.std() + many_y.mean(), atol=0.02)


def test_tuned_svr_learns_a_curve():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    curve = 50 * np.sin(2 * X[:, 0]) + 1000
    y = curve + rng.normal(size=300)
    assert widest_gamma(X) == max(2.0 ** np.arange(-20, 11), key=lambda g: rbf_kernel(X, gamma=g).var())
    model = fit_svr(X[:200], y[:200], tune_svr(X[:200], y[:200], 0))
    assert np.median(np.abs(model.predict(X[200:]) - curve[200:])) < 1


@pytest.mark.parametrize("ties", [False, True])
def test_least_absolute_equals_the_linear_programme(ties):
    X, y = correlated(150, 6)
    if ties:
        X, y = np.c_[X > 0, X[:, 0] > 0].astype(float), y.round()
    oracle = QuantileRegressor(alpha=0).fit(X, y)
    ours = with_intercept(X) @ least_absolute(with_intercept(X), y)
    assert np.abs(y - ours).sum() == pytest.approx(np.abs(y - oracle.predict(X)).sum(), rel=1e-7)


def test_lad_lasso_equals_the_linear_programme_with_adaptive_weights():
    X, y = correlated(101, 8)
    first = QuantileRegressor(alpha=0).fit(X, y)
    scale = 1.4826 * np.median(np.sort(np.abs(y - first.predict(X)))[9:])
    oracle = QuantileRegressor(alpha=0.04 * scale / 2).fit(X * first.coef_, y)
    coef, _ = lad_lasso(with_intercept(X), y, 0.04)
    np.testing.assert_allclose(coef[1:], oracle.coef_ * first.coef_, atol=1e-5)
    assert list(coef[1:] == 0) == list(oracle.coef_ == 0) and (coef == 0).any()


def test_lts_finds_the_best_of_all_subsets():
    X, y = correlated(13, 3)
    y[:3] += 15
    A = with_intercept(X)
    fits = [np.linalg.lstsq(A[list(rows)], y[list(rows)]) for rows in combinations(range(13), 9)]
    np.testing.assert_allclose(
        least_trimmed_squares(A, y, 0), min(fits, key=lambda fit: fit[1][0])[0], atol=1e-7
    )


@pytest.mark.parametrize("hard", [True, False])
def test_ipod_equals_the_iteration_on_the_hat_matrix(hard):
    X, y = correlated(50, 4)
    y[:6] += 9
    A = with_intercept(X)
    hat, start = A @ np.linalg.pinv(A), np.linalg.lstsq(A[6:], y[6:])[0]
    reach, residuals = 2 * np.sqrt(1 - np.diag(hat)), y - A @ start
    for _ in range(300):
        shifts = np.where(np.abs(residuals) > reach, residuals - (not hard) * np.sign(residuals) * reach, 0)
        residuals = hat @ shifts + y - hat @ y
    np.testing.assert_allclose(y - A @ Ipod(A, y, hard).fit(start, 2), residuals, atol=1e-5)
