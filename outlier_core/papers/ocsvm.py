"""The one-class SVM: flag the rows that lie where few others do, in the standardised features and target."""

from dataclasses import dataclass, replace

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.numerics.svr import MAX_KERNEL_ROWS, KernelModel, gaussian, squared_distances, widest_gamma
from outlier_core.papers.problem import plain_problem, refuse
from outlier_core.papers.residuals import ResidualScorer
from outlier_core.papers.submodels import Autoscaling, fit_on_normal
from outlier_core.stages.assessment import Assessment
from outlier_core.stages.scorer import Scorer
from outlier_core.stages.state import FitState

NU = 0.05  # at most this share of the fitted rows lies outside the boundary
MAX_ROWS = 20_000  # the solver's time grows with the square of the rows
LIMIT = 1 + 1e-4  # the solver leaves support vectors on either side of the boundary, by a hair

_NARROW = 50  # with more columns libsvm's own kernel is slow, and the whole matrix is built for it


@dataclass(frozen=True)
class Domain:
    scaling: Autoscaling
    density: KernelModel  # 1 on the boundary, more inside

    def score(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """1 on the boundary, and one more for each halving of the density."""
        density = self.density.predict(self.scaling.apply(np.c_[X, np.nan_to_num(y)]))
        return np.maximum(1 - np.log2(density), 0)


@dataclass(frozen=True)
class DomainScorer(Scorer):
    domain: Domain
    regression: ResidualScorer  # gives the expected value, and has no say in the flags

    def assess(self, features: Features, y: np.ndarray) -> Assessment:
        X, target = self.regression.design.matrix(features), self.regression.target
        expected = target.inverse(self.regression.model.predict(X).ravel())
        return Assessment.of(y, expected, np.nan, self.domain.score(X, target.modelled(y)))

    def columns(self) -> set[str]:
        return self.regression.columns()

    def lowest_cutoff(self) -> float:
        return LIMIT


def screen_candidates(state: FitState) -> FitState:
    problem = plain_problem(state)
    n, p = problem.X.shape
    most = MAX_ROWS if p <= _NARROW else MAX_KERNEL_ROWS
    if n > most:
        refuse(state, f"takes at most {most:,} rows of {p:,} columns, and the table has more", "cv-error")
    from sklearn.svm import OneClassSVM

    points = np.c_[problem.X, problem.z]
    scaling = Autoscaling.learn(points)
    points = scaling.apply(points)
    gamma = widest_gamma(points)
    svm = OneClassSVM(nu=NU, gamma=gamma, tol=1e-6)
    if p <= _NARROW:
        svm.fit(points)
    else:
        svm.set_params(kernel="precomputed").fit(gaussian(squared_distances(points, points), gamma))
    density = KernelModel(points[svm.support_], svm.dual_coef_[0] / svm.offset_[0], 0.0, gamma)
    return state.after(Domain(scaling, density), gamma=gamma)


def refit_on_normal(state: FitState) -> FitState:
    problem, domain = plain_problem(state), state.work
    outside = domain.score(problem.X, problem.z) > LIMIT
    model = fit_on_normal(problem, outside, replace(state.settings, learner="pls"))
    scorer = DomainScorer(domain, ResidualScorer.of(problem, model, 1.0, np.inf))
    return state.concluded(scorer, scorer.assess(state.features, state.y), learner="pls")


STAGES = {"screen_candidates": screen_candidates, "refit_on_normal": refit_on_normal}
