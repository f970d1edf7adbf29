import numpy as np
import pyarrow as pa
import pytest

from detection.tables import Draw, finds
from outlier_core import OutlierDetector
from outlier_core.stages.groups.scorers import POOLED


def shops(n_groups, size, seed=0):
    """Each shop has its own level, slope and noise. One row in fifty is off by 12 of its shop's sigmas."""
    table = Draw(n_groups * size, seed)
    shop, traits = (
        table.rng.permutation(table.n) % n_groups,
        np.random.default_rng(9).normal(size=(3, n_groups)),
    )
    level, slope, sigma = 20 * traits[0, shop], 5 * traits[1, shop], np.exp(traits[2, shop] / 2)
    wrong = table.sometimes(0.02)
    y = table.line + level + slope * table.a + sigma * (table.noise + 12 * wrong)
    return table.X.assign(shop=shop), y, wrong


def f1(flagged, wrong):
    return 2 * (flagged & wrong).sum() / (flagged.sum() + wrong.sum())


@pytest.mark.parametrize(("n_groups", "size", "kind"), [(4, 300, "own model"), (400, 40, "own line")])
def test_each_group_is_judged_by_its_own_rule(n_groups, size, kind):
    X, y, wrong = shops(n_groups, size)
    detector = OutlierDetector(group_by="shop").fit(X, y)
    assert detector.summary_["groups"][kind] >= 0.75 * n_groups
    assert f1(detector.outlier_mask_, wrong) > 0.96
    assert f1(OutlierDetector(learner="linear").fit(X, y).outlier_mask_, wrong) < 0.8

    X, y, wrong = shops(n_groups, size, seed=1)
    flags = detector.flag(X, y)
    assert f1(flags["is_outlier"].to_numpy(bool), wrong) > 0.96
    assert ((y < flags["outlier_low"]) | (y > flags["outlier_high"])).tolist() == flags["is_outlier"].tolist()


def test_small_and_unseen_groups_fall_back_on_the_pooled_model():
    table = Draw(600)
    X = table.X.assign(shop=np.r_[["tiny"] * 5, np.resize(["north", "south"], 595)])
    detector = finds(X, table.y + 30 * (np.arange(600) == 2), [2], group_by=["shop"])
    assert set(detector.model_.assess(pa.table(X[:5].assign(y=0.0))).part) == {POOLED}
    flags = detector.flag(X[5:7].assign(shop="new"), table.y[5:7] + np.array([0, 1000]))
    assert flags["is_outlier"].tolist() == [False, True]


def test_groups_of_two_columns():
    table = Draw(1200)
    X = table.X.assign(site=np.arange(1200) % 2, shift=np.arange(1200) % 3)
    y = table.y + 8 * table.a * ((X["site"] + X["shift"]) % 2) + 12 * (np.arange(1200) < 6)
    assert finds(X, y, range(6), group_by=["site", "shift"]).summary_["groups"]["own model"] >= 4


def test_an_own_model_that_rejects_what_the_pooled_one_explains_is_not_used():
    """A small carrier flies one route, so its clock times are all but a line, until they pass midnight."""
    table = Draw(3000)
    small = np.arange(table.n) < 100
    late = table.rng.uniform(0, 1, table.n) * np.where(small & (np.arange(table.n) >= 25), 0.1, 1)
    X = table.X.assign(late=late, carrier=np.where(small, "small", "large"))
    y = 20 * np.sin(7 * late) + table.noise * np.where(small, 0.3, 1)
    detector = finds(X, y, [], strays=2, group_by="carrier")
    effects = detector.model_.drivers(pa.Table.from_pandas(X[95:105]), most=6)
    assert all(abs(effect) < 2 for row in effects for name, effect in row if name == "carrier")


def test_each_of_many_groups_gets_its_own_curve():
    table = Draw(60 * 300)
    group, wrong = np.arange(table.n) % 60, table.sometimes(0.01)
    a = table.rng.uniform(0, 6, table.n)
    y = 8 * np.sin(a + table.rng.uniform(0, 6, 60)[group]) + table.b + table.noise + 10 * wrong
    detector = OutlierDetector(group_by="shop").fit(table.X.assign(a=a, shop=group), y)
    assert f1(detector.outlier_mask_, wrong) > 0.96
