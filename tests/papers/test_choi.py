import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import ElasticNet, ElasticNetCV
from sklearn.preprocessing import scale

from outlier_core import OutlierDetector, dbrm_intercepts
from outlier_core.errors import InputError
from outlier_core.papers.dbrm import candidates_of, fit_shifts, tune_penalty

METHOD1 = [5, 11, 18, 19, 33, 38, 40, 42, 44, 45]
METHOD2 = [5, 11, 15, 18, 19, 20, 33, 36, 38, 39, 40, 42, 44, 45]


@pytest.fixture
def fuel(public_data):
    X = pd.read_csv(public_data / "fuel.csv")
    return X, X.pop("consumption")


@pytest.fixture
def shifted():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 5)) * [1, 10, 100, 0.01, 1] + 1000
    return X, X[:, :2] @ [2, 0.3] + rng.normal(size=60) + 9 * (np.arange(60) < 6)


def row_numbers(mask):
    return (np.flatnonzero(mask) + 1).tolist()


def literal_intercepts(X, y):
    differences = [(np.delete(X - X[j], j, axis=0), np.delete(y - y[j], j)) for j in range(len(y))]
    return [np.linalg.lstsq(np.c_[np.ones(len(dy)), dX], dy)[0][0] for dX, dy in differences]


def explicit_fit(X, y, candidates, alpha, l1_ratio):
    columns = np.c_[X, np.eye(len(y))[:, candidates]]
    fit = ElasticNet(alpha=alpha, l1_ratio=l1_ratio, tol=1e-13, max_iter=100_000).fit(scale(columns), y)
    return np.split(fit.coef_ / columns.std(axis=0), [X.shape[1]])


def test_intercepts_equal_the_literal_regressions(shifted):
    np.testing.assert_allclose(dbrm_intercepts(*shifted), literal_intercepts(*shifted), atol=1e-8)


def test_intercepts_equal_the_literal_regressions_on_fuel(fuel):
    X, y = fuel
    np.testing.assert_allclose(
        dbrm_intercepts(X, y), literal_intercepts(X.to_numpy(), y.to_numpy()), rtol=1e-8
    )


def test_redundant_columns_change_no_intercept_and_a_lone_row_has_none(shifted):
    X, y = shifted
    np.testing.assert_allclose(
        dbrm_intercepts(np.c_[X, X, np.full(60, 0.1)], y), dbrm_intercepts(X, y), atol=1e-6
    )
    assert row_numbers(np.isnan(dbrm_intercepts(np.c_[X, np.arange(60) == 9], y))) == [10]


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([["a"], ["b"], ["c"]], [1, 2, 3], "numeric"),
        ([[1], [2], [np.nan]], [1, 2, 3], "missing"),
        ([[1], [2], [3]], [1, 2], r"\(n, p\)"),
        (np.eye(3), [1, 2, 3], "more rows than columns"),
    ],
)
def test_intercepts_refuse_bad_input(X, y, message):
    with pytest.raises(InputError, match=message):
        dbrm_intercepts(X, y)


@pytest.mark.parametrize(("alpha", "l1_ratio"), [(0.02, 1), (0.3, 1), (0.1, 0.5), (1.0, 0.2)])
def test_profiled_fit_equals_scikit_learn_on_indicator_columns(shifted, alpha, l1_ratio):
    X, y = shifted
    candidates = candidates_of(dbrm_intercepts(X, y), 0.3)
    coef, shifts = explicit_fit(X, y, candidates, alpha, l1_ratio)
    fit = fit_shifts(X, y, candidates, alpha * l1_ratio, alpha * (1 - l1_ratio))
    np.testing.assert_allclose(fit.coef, coef, atol=1e-5)
    np.testing.assert_allclose(fit.shifts, shifts, atol=1e-5)

    detector = OutlierDetector("dbrm-enet", penalty=alpha, l1_ratio=l1_ratio).fit(X, y)
    assert row_numbers(detector.outlier_mask_) == (np.flatnonzero(candidates)[shifts != 0] + 1).tolist()
    assert detector.selected_features_ == [f"x{j}" for j in np.flatnonzero(coef)]


def test_tuned_penalty_is_the_one_standard_error_choice(shifted):
    Z, y = scale(shifted[0]), scale(shifted[1])
    l1, l2 = tune_penalty(Z, y, 0.5, seed=3)
    order = np.random.default_rng(3).permutation(60)
    search = ElasticNetCV(l1_ratio=0.5, alphas=31, cv=10, tol=1e-10).fit(Z[order], y[order])
    mean, error = search.mse_path_.mean(axis=1), search.mse_path_.std(axis=1, ddof=1) / np.sqrt(10)
    assert l1 + l2 == pytest.approx(search.alphas_[mean <= (mean + error)[mean.argmin()]].max())


@pytest.mark.parametrize("method", ["dbrm-lasso", "dbrm-enet", "lad-lasso", "ipod-hard", "ipod-soft"])
def test_the_reported_penalty_gives_the_same_flags(shifted, method):
    tuned = OutlierDetector(method).fit(*shifted)
    again = OutlierDetector(
        method, penalty=tuned.summary_["penalty"], l1_ratio=tuned.summary_.get("l1_ratio")
    )
    assert row_numbers(again.fit(*shifted).outlier_mask_) == row_numbers(tuned.outlier_mask_)


def test_only_candidates_are_flagged(shifted):
    detector = OutlierDetector("dbrm-lasso", candidate_share=0.05, penalty=0.01).fit(*shifted)
    assert row_numbers(detector.outlier_mask_) == row_numbers(candidates_of(dbrm_intercepts(*shifted), 0.05))
    assert detector.outlier_mask_.sum() == 3


@pytest.mark.parametrize(
    ("l1", "l2", "outliers", "unselected"), [(6, 0, METHOD1, ["highways"]), (0.25, 0.25, METHOD2, [])]
)
def test_tables_4_1_and_4_2(fuel, l1, l2, outliers, unselected):
    X, y = fuel
    candidates = candidates_of(dbrm_intercepts(X.drop(columns="tax"), y), 0.3)
    assert row_numbers(candidates) == METHOD2
    fit = fit_shifts(X.to_numpy(), y.to_numpy(), candidates, l1, l2)
    assert (np.flatnonzero(candidates)[fit.shifts != 0] + 1).tolist() == outliers
    assert list(X.columns[fit.coef == 0]) == unselected


def test_screening_on_all_four_columns_swaps_three_rows(fuel):
    candidates = row_numbers(candidates_of(dbrm_intercepts(*fuel), 0.3))
    assert set(candidates) == set(METHOD2) - {20, 38, 44} | {4, 24, 41}


def test_lad_lasso_drops_highways_as_in_table_4_2(fuel):
    assert OutlierDetector("lad-lasso").fit(*fuel).selected_features_ == ["tax", "income", "licensed"]


@pytest.mark.parametrize("method", ["lts", "ipod-hard"])
def test_high_breakdown_rivals_unmask_hbk(public_data, method):
    X = pd.read_csv(public_data / "hbk.csv")
    y = X.pop("Y")
    assert row_numbers(OutlierDetector(method).fit(X, y).outlier_mask_) == list(range(1, 11))
