import numpy as np
import pandas as pd
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict
from sklearn.preprocessing import scale
from sklearn.svm import OneClassSVM
from sklearn.tree import ExtraTreeRegressor

from outlier_core import OutlierDetector
from outlier_core.errors import InputError
from outlier_core.papers.elo import bootstrap
from outlier_core.papers.submodels import SelfTuningSvr


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 4))
    return X, X @ [1, 1, 0, 0] + 0.3 * rng.normal(size=80) + 12 * (np.arange(80) < 4)


@pytest.mark.parametrize("seed", range(5))
def test_elo_flags_exactly_the_first_15_rows_of_the_simulation(public_data, seed):
    X = pd.read_csv(public_data / "kaneko_simulation.csv")
    y = X.pop("y")
    detector = OutlierDetector("elo", random_state=seed).fit(X, y)
    assert np.flatnonzero(detector.outlier_mask_).tolist() == list(range(15))
    assert detector.round_masks_[0].sum() > 15  # rows flagged by chance come back


def as_the_stages_order(X, y):
    """Folds and resamples are drawn by position in this order."""
    rows = np.random.default_rng(0).permutation(np.argsort(y))
    return X[rows], y[rows]


def test_every_round_equals_the_authors_rule_on_scikit_learn_models(table):
    X, y = as_the_stages_order(*table)
    detector = OutlierDetector("elo", n_submodels=6, max_components=3).fit(X, y)
    search, flags = GridSearchCV(PLSRegression(), {"n_components": [1, 2, 3]}, cv=2), np.zeros(80, bool)
    for ours in detector.round_masks_:
        predictions = np.array([search.fit(X[rows], y[rows]).predict(X) for rows in bootstrap(~flags, 6, 0)])
        center = np.median(predictions, axis=0)
        reach = 3 * 1.4826 * np.median(np.abs(predictions[:, ~flags] - np.median(center[~flags])))
        flags = np.abs(y - center) > reach
        assert list(ours) == list(flags)
    assert len(detector.round_masks_) > 1 and list(detector.outlier_mask_) == list(flags)
    np.testing.assert_allclose(detector.flags_["outlier_high"], center + reach)


def test_bootstrap_draws_the_normal_rows_evenly():
    normal = np.arange(50) % 5 > 0
    samples = bootstrap(normal, 1000, 0)
    counts = np.bincount(samples.ravel(), minlength=50)
    assert samples.shape == (1000, 40) and not counts[~normal].any()
    assert np.abs(counts[normal] - 1000).max() < 4 * np.sqrt(1000)


def test_the_final_model_is_fitted_on_the_normal_rows(table):
    X, y = table
    detector = OutlierDetector("elo", "linear").fit(X, y)
    np.testing.assert_allclose(
        detector.predict(X), LinearRegression().fit(X[4:], y[4:]).predict(X), atol=1e-7
    )


@pytest.mark.parametrize(
    "learner", ["pls", "linear", "svr", "trees", LinearRegression(), SelfTuningSvr()], ids=str
)
def test_elo_takes_any_learner(table, learner):
    X, y = table
    X[:, 3] = np.arange(80) == 40  # constant in a third of the samples
    detector = OutlierDetector("elo", learner, n_submodels=7, max_rounds=2).fit(X[:, ::-1], y)
    assert detector.outlier_mask_[:4].sum() >= 2 and not detector.outlier_mask_[4:].any()
    assert np.median(np.abs(detector.predict(X[:, ::-1]) - y)) < 0.5


def test_a_random_regressor_is_seeded_and_left_unfitted(table):
    regressor = ExtraTreeRegressor()
    scores = [OutlierDetector("elo", regressor, n_submodels=3).fit(*table).outlier_scores_ for _ in range(2)]
    np.testing.assert_array_equal(*scores)
    assert regressor.random_state is None and not hasattr(regressor, "tree_")


def test_elo_says_when_its_rule_leaves_no_rows():
    X = np.tile([[0.0], [1.0]], (500, 1))
    with pytest.raises(InputError, match=r"flags nearly every row.*'hampel'"):
        OutlierDetector("elo").fit(X, np.tile([-1.0, -1, 1, 1], 250))


@pytest.mark.parametrize("check_features", [False, True])
@pytest.mark.parametrize("method", ["three-sigma", "hampel"])
def test_one_column_rules_equal_their_formulas(table, method, check_features):
    X, y = table
    X[50, 2] = 40
    columns = pd.DataFrame(np.c_[y, X] if check_features else y)
    if method == "hampel":
        distance = (columns - columns.median()).abs()
        z = distance / (1.4826 * distance.median())
    else:
        z = (columns - columns.mean()).abs() / columns.std()
    detector = OutlierDetector(method, check_features=check_features).fit(X, y)
    np.testing.assert_allclose(detector.outlier_scores_, z.max(axis=1))
    assert list(detector.outlier_mask_) == list(z.max(axis=1) > 3)
    assert detector.outlier_mask_[50] == check_features


def test_cv_error_equals_cross_val_predict(table):
    X, y = as_the_stages_order(*table)
    folds = PredefinedSplit(np.random.default_rng(0).permutation(80) % 5)
    errors = np.abs(y - cross_val_predict(LinearRegression(), X, y, cv=folds))
    detector = OutlierDetector("cv-error", "linear").fit(X, y)
    np.testing.assert_allclose(detector.outlier_scores_, errors / (1.4826 * np.median(errors)), atol=1e-7)


@pytest.mark.parametrize("width", [3, 60])
def test_ocsvm_flags_the_rows_outside_scikit_learns_boundary(width):
    rng = np.random.default_rng(0)
    points = rng.standard_t(5, size=(500, 3)) @ rng.normal(size=(3, width))
    detector = OutlierDetector("ocsvm").fit(points[:, 1:], points[:, 0])
    standardised = scale(points) * np.sqrt(499 / 500)
    oracle = OneClassSVM(nu=0.05, gamma=detector.summary_["gamma"], tol=1e-7).fit(standardised)
    assert list(detector.outlier_mask_) == list(oracle.decision_function(standardised) < -1e-4)
    assert 0 < detector.outlier_mask_.sum() <= 25 and detector.flags_["outlier_low"].isna().all()
