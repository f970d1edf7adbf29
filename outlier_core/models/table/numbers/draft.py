"""A relation on its way through the default method's stages, which fit its slopes."""

from dataclasses import dataclass, replace

import numpy as np

from outlier_core.columns.encoder import Encoder, Reader
from outlier_core.columns.features import Features
from outlier_core.models.table.inputs.candidates import Candidates
from outlier_core.models.table.numbers.form import Form
from outlier_core.models.table.numbers.misses import EXACT_SLACK
from outlier_core.numerics.robust import median, thinned, trimmed_scale
from outlier_core.settings import Settings
from outlier_core.stages.state import FitState

_STAGE_ROWS = 2000  # a handful of slopes needs no more
_CLEARLY_WORSE = 0.01  # in log-likelihood for each row
_PROBE = 1e-3  # a step along each term, too small to count as far out


@dataclass(frozen=True)
class Draft:
    target: str
    form: Form
    state: FitState | None  # None if there are no slopes to fit

    @classmethod
    def of(cls, name: str, form: Form, candidates: Candidates, settings: Settings) -> "Draft":
        if not form.terms:
            return cls(name, form, None)
        assert form.taught is not None
        rows = candidates.rows.take(np.flatnonzero(form.taught))
        goal = form.scale.modelled(rows.values((name, ""))) - form.offsets
        X = np.array([term.values(rows) for term in form.terms])
        some = thinned(np.flatnonzero(form.is_complete(rows)), _STAGE_ROWS)
        state = FitState(
            replace(settings, target=(name,), features=(), learner="linear"),
            Reader(name, Encoder(()), {}, {}),
            some,
            _as_features(X[:, some] - np.median(X[:, some], axis=1, keepdims=True)),
            goal[some] - median(goal),
            thorough=False,
            searches=0,
        )
        return cls(name, form, state)

    def fitted(self) -> Form:
        """The form with the stages' slopes, and without the terms that they dropped."""
        slopes = self._slopes()
        terms = tuple(term for term, slope in zip(self.form.terms, slopes, strict=True) if slope)
        return replace(self.form, terms=terms, slopes=slopes[slopes != 0])

    def _slopes(self) -> np.ndarray:
        """Read off the fitted model: how far its prediction moves with each term."""
        if self.state is None:
            return np.empty(0)
        assert self.state.scorer is not None
        p, scorer = len(self.form.terms), self.state.scorer
        probes = _as_features(np.eye(p + 1)[1:] * _PROBE)
        expected = scorer.target.inverse(scorer.assess(probes, np.zeros(p + 1)).center)  # type: ignore[attr-defined]
        slopes = (expected[1:] - expected[0]) / _PROBE
        # A term that few rows have, such as a late fee, looks to a robust start like a few outliers.
        X = np.array(list(self.state.features.numbers.values()))
        ours, searched = (
            r - median(r) for r in (self.state.y - each @ X for each in (slopes, self.form.slopes))
        )
        scale = max(trimmed_scale(ours), EXACT_SLACK)
        loss = np.log((scale**2 + ours**2) / (scale**2 + searched**2)).mean() / 2
        return self.form.slopes if loss > _CLEARLY_WORSE else slopes


def _as_features(X: np.ndarray) -> Features:
    return Features(X.shape[1], {(f"{j:03}", ""): values for j, values in enumerate(X)}, {}, {})
