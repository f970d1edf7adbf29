import numpy as np
import pyarrow as pa
import pytest

from outlier_core import OutlierDetector, compare
from outlier_core.compare import NO_CLEANING, compare_methods
from outlier_core.errors import InputError
from outlier_core.settings import METHODS, Settings


def spoiled(n=200, p=3, curved=False):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    signal = 8 * np.abs(X[:, 0]) if curved else 8 * X[:, 0]
    y = signal + 0.5 * rng.normal(size=n) + 15 * (np.arange(n) % 10 == 0)
    return X, y, pa.table({"y": y, **{f"x{j}": x for j, x in enumerate(X.T)}})


def lines_of(*args, **options):
    return {line.method: line for line in compare_methods(*args, **options)}


def test_every_method_gets_a_line_that_matches_its_own_run():
    X, y, table = spoiled()
    lines = lines_of(table, Settings("y"))
    assert list(lines) == [NO_CLEANING, *METHODS]
    default = set(np.flatnonzero(OutlierDetector().fit(X, y).outlier_mask_))
    for method in METHODS:
        flagged = set(np.flatnonzero(OutlierDetector(method).fit(X, y).outlier_mask_))
        assert lines[method].flagged == len(flagged) and lines[method].seconds > 0
        assert lines[method].agreement == len(flagged & default) / len(flagged | default)
    assert lines["auto"].held_out_mae < 0.8 * lines[NO_CLEANING].held_out_mae
    # A tenth of the rows miss by 15, and stay among the held-out ones however well a method finds them.
    assert lines["auto"].held_out_rmse == pytest.approx(np.sqrt(0.1 * 15**2 + 0.25), rel=0.03)


def test_no_method_sees_the_rows_that_judge_it(monkeypatch):
    (_, y, table), seen, fit_column = spoiled(), [], compare.fit_column

    def watched(rows, settings):
        if settings.method == "lts":
            seen.append(set(rows["y"].to_pylist()))
        return fit_column(rows, settings)

    monkeypatch.setattr(compare, "fit_column", watched)
    lines_of(table, Settings("y"), ["lts"], final_learner="linear")
    whole, *folds = seen
    assert whole == set(y) and sorted(value for fold in folds for value in whole - fold) == sorted(y)


@pytest.mark.parametrize(("curved", "learner"), [(False, "pls"), (True, "trees")])
def test_the_final_model_suits_the_table(curved, learner):
    assert next(compare_methods(spoiled(600, curved=curved)[2], Settings("y"))).final_learner == learner


def test_a_refusal_is_a_line_and_the_others_go_on():
    lines = lines_of(spoiled(40, 50)[2], Settings("y"), ["lts", "elo"], final_learner="pls")
    assert "'elo'" in lines["lts"].refusal and lines["lts"].flagged is None
    assert lines["elo"].held_out_mae > 0


def test_missing_targets_and_excluded_columns_are_no_obstacle():
    _, y, table = spoiled()
    table = table.set_column(0, "y", pa.array(y, mask=np.arange(200) % 7 == 1))
    lines = lines_of(table, Settings("y", exclude=("not sampled",)), ["hampel"], final_learner="pls")
    assert np.isfinite(lines["hampel"].held_out_rmse)


def test_too_few_rows_to_hold_any_out():
    with pytest.raises(InputError, match="Too few rows to compare"):
        lines_of(spoiled(15)[2], Settings("y"))
