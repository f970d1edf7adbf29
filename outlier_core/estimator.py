"""The scikit-learn estimator."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from outlier_core.columns.frames import as_table, as_target, flag_frame, keep_rows, with_target
from outlier_core.columns.values import kind_of
from outlier_core.errors import InputError
from outlier_core.models.pipeline import AnyState, fit_column, fit_table
from outlier_core.settings import DEFAULT_SENSITIVITY, Settings
from outlier_core.stages.state import FitState


class OutlierDetector(RegressorMixin, BaseEstimator):
    """Finds the rows whose target does not fit the other columns, and models the rest.

    X is a DataFrame, an Arrow table or an array, and may hold text, times and missing values.
    y is a number, or a label: text, or nothing but 0 and 1.
    The parameters are those of `Settings`; `random_state` is its seed.

    Attributes:
        outlier_mask_: (n,) bool; False where a row could not be scored.
        outlier_scores_: (n,) larger is more suspect; NaN where a row could not be scored.
        flags_: the flag columns of the fitted rows, as a DataFrame.
        selected_features_: names of the input columns that the final model uses.
        summary_: what was chosen and what was left out.
        round_masks_: (rounds, n) bool, the rows set aside after each round of the ensemble.
    """

    def __init__(
        self,
        method: str = "auto",
        learner: Any = "auto",
        random_state: int | np.random.RandomState | None = 0,
        *,
        sensitivity: float = DEFAULT_SENSITIVITY,
        features: Sequence[str] = (),
        exclude: Sequence[str] = (),
        group_by: Sequence[str] = (),
        candidate_share: float = Settings.candidate_share,
        penalty: float | None = None,
        l1_ratio: float | None = None,
        n_submodels: int = Settings.n_submodels,
        max_components: int = Settings.max_components,
        max_rounds: int = Settings.max_rounds,
        check_features: bool = False,
    ) -> None:
        self.method = method
        self.learner = learner
        self.random_state = random_state
        self.sensitivity = sensitivity
        self.features = features
        self.exclude = exclude
        self.group_by = group_by
        self.candidate_share = candidate_share
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.n_submodels = n_submodels
        self.max_components = max_components
        self.max_rounds = max_rounds
        self.check_features = check_features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        table = self._table(X, reset=True)
        name = getattr(y, "name", None)
        target = name if isinstance(name, str) and name.strip() else "y"
        while target in table.column_names:
            target += "_"
        table = with_target(table, target, as_target(y))
        state = self._fitted(table, self._settings(target))
        assert state.fit is not None
        self.model_, self._target = state.fit.model, target
        self._assessment = state.fit.assess_whole(table)
        self._index = X.index if isinstance(X, pd.DataFrame) else None
        self.outlier_scores_ = self._assessment.score
        self.outlier_mask_ = self.outlier_scores_ > self.model_.cutoff_of(self._assessment)
        self.selected_features_ = self.model_.selected_features
        self.summary_ = self.model_.describe()
        rounds = state.rounds if isinstance(state, FitState) else ()
        self.round_masks_ = np.zeros((len(rounds), table.num_rows), bool)
        for mask, aside in zip(self.round_masks_, rounds, strict=True):
            mask[state.rows] = aside
        return self

    def _fitted(self, table: pa.Table, settings: Settings) -> AnyState:
        """A label is checked as one. If it is 0 or 1, a regression is kept too, for `predict`."""
        state, y = fit_table(table, settings), table[settings.only_target]
        regression: AnyState | None = state
        if not isinstance(state, FitState):
            regression = fit_column(table, settings) if kind_of(y.type) == "number" else None
        self._regression = (
            regression.fit.model if isinstance(regression, FitState) and regression.fit else None
        )
        return state

    @property
    def flags_(self) -> pd.DataFrame:
        return self._flag_frame(self._assessment, self._index)

    def predict(self, X: Any) -> np.ndarray:
        """The expected target, by the model re-estimated on normal rows."""
        table = self._table(X, reset=False)
        if self._regression is None:
            raise InputError(f"The target {self._target!r} is text, so there is no number to predict.")
        self._regression.check(table.schema.append(pa.field(self._target, pa.null())))
        return self._regression.predict(table)

    def flag(self, X: Any, y: Any) -> pd.DataFrame:
        """Judge new rows by the fitted model. For the fitted rows themselves, read `flags_`."""
        table = self._table(X, reset=False)
        table = with_target(table, self._target, as_target(y))
        self.model_.check(table.schema)
        return self._flag_frame(self.model_.assess(table), X.index if isinstance(X, pd.DataFrame) else None)

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Fit, and return X and y without the outliers, in the types they came in."""
        keep = ~self.fit(X, y).outlier_mask_
        return keep_rows(X, keep), keep_rows(y, keep)

    def _settings(self, target: str) -> Settings:
        given = {
            field.name: getattr(self, field.name) for field in fields(Settings) if hasattr(self, field.name)
        }
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        return Settings(target=(target,), seed=int(seed), **given)

    def _table(self, X: Any, reset: bool) -> pa.Table:
        """Tables are matched to the fitted one by column name, arrays by position."""
        if not reset:
            check_is_fitted(self)
        if hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns"):
            table = as_table(X)
            if reset:
                self.n_features_in_ = table.num_columns
                self.feature_names_in_ = np.array(table.column_names, dtype=object)
            return table
        array = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(array.shape[1])])
        return as_table(pd.DataFrame(array, columns=names, copy=False))

    def _flag_frame(self, assessment: Any, index: pd.Index | None) -> pd.DataFrame:
        return flag_frame(self.model_.flags(assessment, self.model_.cutoff_of(assessment)), index)
