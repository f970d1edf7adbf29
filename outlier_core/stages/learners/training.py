"""Training a stack of learners, round after round, on the rows that are normal so far."""

from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.errors import InputError
from outlier_core.numerics import ridge, svr
from outlier_core.numerics.least_squares import Hyperplane
from outlier_core.numerics.pls import cross_validated_pls
from outlier_core.numerics.regressors import seeded_copy
from outlier_core.numerics.robust import median, robust_loss, thinned, trimmed_scale
from outlier_core.numerics.threads import in_background
from outlier_core.settings import Settings
from outlier_core.stages import policy
from outlier_core.stages.learners.boosted import TreeLearner
from outlier_core.stages.learners.design import Design, Term
from outlier_core.stages.learners.inputs import Inputs
from outlier_core.stages.learners.stack import Average, Predictor, Stack
from outlier_core.stages.learners.tree_inputs import TreeInputs

_MOST_TREE_COLUMNS = 250
_LEAST_TREE_GAIN = 0.01  # in mean loss over the ridge: less is not worth their time on every later row
_TRUST = (0.1, 3)  # of a row, against the usual one: a few quiet rows must not take over the fit
_USEFUL_T = 3.5  # of a column's ridge slope; among hundreds, chance seldom gives that
_MOST_KEPT_SHARE = 0.7  # of the columns; with more, a fresh start saves too little


class StackTrainer:
    """`names` are among ridge, kernel, trees, pls and svr, or the name of the user's regressor."""

    def __init__(self, names: list[str], design: Design, features: Features, settings: Settings) -> None:
        self._features, self._settings = features, settings
        self._kernel_waits = policy.kernel_waits(features.n_rows, names) and settings.max_rounds > 1
        self.names = [name for name in names if name != "kernel" or not self._kernel_waits]
        self._inputs = Inputs.learn(design, features)
        self._X = self._inputs.matrix(features)
        n = features.n_rows
        self.folds = np.random.default_rng([settings.seed, 3]).permutation(n) % policy.fold_count(n)
        self.least_scale = 0.0  # errors up to about this size count in full for the first trees
        self._models: dict[str, Predictor] = {}
        self._has_kernel = "kernel" in names
        self._kernel: Future[ridge.KernelRidgeLearner] | None = None
        self._svr: svr.SvrSettings | None = None
        self.trees: TreeLearner | None = None
        if "svr" in names and n > svr.MAX_KERNEL_ROWS:
            raise InputError(
                f"Learner 'svr' takes at most {svr.MAX_KERNEL_ROWS:,} rows. Use learner 'trees'."
            )

    def fit(self, z: np.ndarray, normal: np.ndarray, spread: np.ndarray | None) -> np.ndarray:
        """(n, learners) held-out predictions. `spread` is each row's noise, once it is known."""
        trust = normal * (1.0 if spread is None else np.clip(median(spread) / spread, *_TRUST))
        # A kernel takes one core for long, so it is tuned and fitted beside whatever else there is to do.
        kernel = self._start_kernel(z, trust) if self._kernel else None
        held_out: dict[str, np.ndarray] = {}
        for name in self.names:
            if name == "ridge":
                self._models[name], held_out[name] = ridge.fit_ridge(self._X, z, trust**2)
            elif name == "trees":
                self.trees = self.trees or self._start_trees(z, held_out["ridge"])
                held_out[name] = self.trees.fit(z, held_out["ridge"], trust, spread, self.least_scale)
            elif name != "kernel":
                self._models[name], held_out[name] = self._cross_fit(name, z, normal)
        if self._has_kernel and not self._kernel:
            self._kernel = in_background(
                partial(ridge.KernelRidgeLearner, self._X, z, normal, self._relevance())
            )
            kernel = None if self._kernel_waits else self._start_kernel(z, trust)
        if kernel:
            self._models["kernel"], held_out["kernel"] = kernel.result()
        if spread is None and self._trees_are_needless(z, held_out):
            self.trees = None
            del held_out["trees"]
        self.names = sorted(held_out, key=lambda name: name == "trees")
        return np.array([held_out[name] for name in self.names]).T

    def _start_kernel(self, z: np.ndarray, trust: np.ndarray) -> Future[tuple[ridge.KernelRidge, np.ndarray]]:
        tuned = self._kernel
        assert tuned is not None
        return in_background(lambda: tuned.result().fit(z, trust**2))

    def _trees_are_needless(self, z: np.ndarray, held_out: dict[str, np.ndarray]) -> bool:
        """Whether they were nobody's wish, and add next to nothing to the ridge that they start from."""
        if not (self.trees and self.trees.on_ridge and self._settings.learner == "auto"):
            return False
        scale = max(trimmed_scale(z - held_out["trees"]), self.least_scale)
        gain = robust_loss(z - held_out["ridge"], scale) - robust_loss(z - held_out["trees"], scale)
        return bool(gain.mean() < _LEAST_TREE_GAIN)

    def pruned(self, z: np.ndarray, held_out: np.ndarray) -> "StackTrainer | None":
        """A fresh start without the columns that neither ridge nor trees can use, if there are many."""
        if "ridge" not in self.names or self._has_kernel or len(z) < policy.LEAST_PRUNED_ROWS:
            return None
        design, scale = self._inputs.design, max(trimmed_scale(z - held_out[:, -1]), self.least_scale)
        error = trimmed_scale(z - held_out[:, 0]) / np.sqrt(len(z))
        t = self._slopes() * thinned(self._X, 4000).std(axis=0) / error
        useful = design.only(t > _USEFUL_T).columns()
        if self.trees:
            useful |= self.trees.needed(z - held_out[:, -1], scale, useful)
        if not 0 < len(useful) <= _MOST_KEPT_SHARE * len(design.columns()):
            return None
        narrower = design.only(np.array([name in useful for name, _ in design.keys]))
        narrower = replace(narrower, terms=tuple(term for term in narrower.terms if term.columns() <= useful))
        fresh = StackTrainer(self.names, narrower, self._features.only(narrower.columns()), self._settings)
        fresh.least_scale = self.least_scale
        return fresh

    def stack(self) -> Stack:
        trees = self.trees.trees() if self.trees else None
        models = tuple(self._models[name] for name in self.names if name != "trees")
        return Stack(tuple(self.names), self._inputs, models, trees)

    def main_terms(self) -> tuple[Term, ...]:
        """The numeric features; of very many, the steepest."""
        terms = self._inputs.design.terms
        slopes = self._slopes() if "ridge" in self._models else np.ones(len(terms))
        steepest = np.sort(np.argsort(-slopes[: len(terms)], kind="stable")[:_MOST_TREE_COLUMNS])
        return tuple(terms[j] for j in steepest if not terms[j].derived)

    def _slopes(self) -> np.ndarray:
        model = self._models["ridge"]
        assert isinstance(model, Hyperplane)
        return np.abs(model.coef)

    def _relevance(self) -> np.ndarray:
        """How much each column matters, by the trees if there are any, else by the ridge."""
        relevance = self._slopes() / (np.linalg.norm(self._slopes()) or 1)
        if self.trees:
            gains = dict(zip(self.trees.inputs.keys, np.sqrt(self.trees.boosting.gains()), strict=True))
            relevance = relevance + np.array([gains.get(key, 0) for key in self._inputs.design.keys])
        return np.sqrt(relevance) if len(relevance) > 20 else relevance

    def _cross_fit(self, name: str, z: np.ndarray, normal: np.ndarray) -> tuple[Predictor, np.ndarray]:
        rng, X = np.random.default_rng([self._settings.seed, 4]), self._X
        if name == "svr":
            self._svr = self._svr or svr.tune_svr(X[normal], z[normal], self._settings.seed)
        models, held_out = [], np.empty(len(z))
        for fold in range(self.folds.max() + 1):
            held = self.folds == fold
            rows = rng.permutation(np.flatnonzero(normal & ~held))
            model: Any
            if name == "pls":
                coef, intercept = cross_validated_pls(X, z, rows[None], self._settings.max_components)
                model = Hyperplane(coef[0], float(intercept[0]))
            elif self._svr:
                model = svr.fit_svr(X[rows], z[rows], self._svr)
            else:
                model = seeded_copy(self._settings.learner, self._settings.seed)
                model.fit(X[rows], z[rows])
            models.append(model)
            held_out[held] = np.ravel(model.predict(X[held]))
        return Average(tuple(models)), held_out

    def _start_trees(self, z: np.ndarray, linear: np.ndarray) -> TreeLearner:
        inputs = TreeInputs.learn(self.main_terms(), self._features, z)
        on_ridge = policy.trees_start_from_ridge(len(z), trimmed_scale(z - linear) / trimmed_scale(z))
        return TreeLearner(inputs, self._features, self.folds, self._settings.seed, on_ridge)
