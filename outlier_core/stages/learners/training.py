"""Training a stack of learners, round after round, on the rows that are normal so far."""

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
from outlier_core.numerics.robust import cauchy_weights, median, robust_loss, thinned, trimmed_scale
from outlier_core.numerics.trees import Boosting, Objective
from outlier_core.settings import Settings
from outlier_core.stages.learners.design import Design, Term
from outlier_core.stages.learners.inputs import Inputs
from outlier_core.stages.learners.stack import Average, Predictor, Stack, Trees
from outlier_core.stages.learners.tree_inputs import TreeInputs

LEAST_TREE_ROWS = 150
_MOST_TREE_COLUMNS = 250
_LEAST_PRUNED_ROWS = 3000  # with fewer, many weak columns together can be worth more than any test shows


def draw_folds(n: int, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(n) % (2 if n > 30_000 else 4 if n > 1000 else 6)


class StackTrainer:
    """`names` are among ridge, kernel, trees, pls and svr, or the name of the user's regressor."""

    def __init__(self, names: list[str], design: Design, features: Features, settings: Settings) -> None:
        self.names, self._features, self._settings = names, features, settings
        self._inputs = Inputs.learn(design, features)
        self._X = self._inputs.matrix(features)
        self.folds = draw_folds(features.n_rows, np.random.default_rng([settings.seed, 3]))
        self.least_scale = 0.0  # errors up to about this size count in full for the first trees
        self._models: dict[str, Predictor] = {}
        self._kernel: ridge.KernelRidgeLearner | None = None
        self._svr: svr.SvrSettings | None = None
        self._boosting: Boosting | None = None
        if "svr" in names and features.n_rows > svr.MAX_KERNEL_ROWS:
            raise InputError(
                f"Learner 'svr' takes at most {svr.MAX_KERNEL_ROWS:,} rows. Use learner 'trees'."
            )

    def fit(self, z: np.ndarray, normal: np.ndarray, spread: np.ndarray | None) -> np.ndarray:
        """(n, learners) held-out predictions. `spread` is each row's noise, once it is known."""
        held_out: dict[str, np.ndarray] = {}
        trust = normal * (1.0 if spread is None else np.clip(median(spread) / spread, 0.1, 3))
        for name in sorted(self.names, key=lambda name: name == "kernel"):
            if name == "ridge":
                self._models[name], held_out[name] = ridge.fit_ridge(self._X, z, trust**2)
            elif name == "trees":
                held_out[name] = self._boost(z, trust, spread, held_out["ridge"])
            elif name == "kernel":
                self._kernel = self._kernel or ridge.KernelRidgeLearner(self._X, z, normal, self._relevance())
                self._models[name], held_out[name] = self._kernel.fit(z, trust**2)
            else:
                self._models[name], held_out[name] = self._cross_fit(name, z, normal)
        if spread is None and self._boosting and self._on_ridge and self._settings.learner == "auto":
            scale = max(trimmed_scale(z - held_out["trees"]), self.least_scale)
            gain = robust_loss(z - held_out["ridge"], scale) - robust_loss(z - held_out["trees"], scale)
            if gain.mean() < 0.01:  # not worth their time on every later row
                self.names, self._boosting = [name for name in self.names if name != "trees"], None
        return np.array([held_out[name] for name in self.names]).T

    def pruned(self, z: np.ndarray, held_out: np.ndarray) -> "StackTrainer | None":
        """A fresh start without the columns that neither ridge nor trees can use, if there are many."""
        if "ridge" not in self.names or "kernel" in self.names or len(z) < _LEAST_PRUNED_ROWS:
            return None
        design, scale = self._inputs.design, max(trimmed_scale(z - held_out[:, -1]), self.least_scale)
        t = (
            self._slopes()
            * thinned(self._X, 4000).std(axis=0)
            * np.sqrt(len(z))
            / trimmed_scale(z - held_out[:, 0])
        )
        useful = design.only(t > 3.5).columns()
        if self._boosting:
            useful |= self._needed_by_trees(z - held_out[:, -1], scale, useful)
        if not 0 < len(useful) <= 0.7 * len(design.columns()):
            return None
        narrower = design.only(np.array([name in useful for name, _ in design.keys]))
        narrower = replace(
            narrower, terms=tuple(t for t in narrower.terms if (t.times or t.key)[0] in useful)
        )
        fresh = StackTrainer(self.names, narrower, self._features.only(narrower.columns()), self._settings)
        fresh.least_scale = self.least_scale
        return fresh

    def _needed_by_trees(self, errors: np.ndarray, scale: float, known: set[str]) -> set[str]:
        """The columns, besides those `known`, that the trees predict worse without."""
        assert self._boosting is not None
        rows, needed = thinned(np.arange(len(errors)), 3000), set()
        X, errors = self.tree_inputs.matrix(self._features.take(rows)), errors[rows]
        for j, ((name, _), gain) in enumerate(
            zip(self.tree_inputs.keys, self._boosting.gains(), strict=True)
        ):
            if name not in known and gain > 0.1 / X.shape[1] ** 2:
                shuffled = X.copy()
                shuffled[:, j] = np.roll(X[:, j], len(X) // 2 + 1)
                change = self._boosting.held_out_at(rows, shuffled) - self._boosting.held_out[rows]
                harm = robust_loss(errors - change, scale) - robust_loss(errors, scale)
                if harm.mean() > 2 * harm.std() / np.sqrt(len(harm)):
                    needed.add(name)
        return needed

    def stack(self) -> Stack:
        trees = Trees(self.tree_inputs, self._boosting.forest(), self._on_ridge) if self._boosting else None
        models = tuple(self._models[name] for name in self.names if name != "trees")
        return Stack(tuple(self.names), self._inputs, models, trees)

    def edge_variance(self, rows: np.ndarray) -> np.ndarray:
        assert self._boosting is not None
        X = self.tree_inputs.matrix(self._features.take(rows))
        return self.tree_inputs.edge_variance(X, partial(self._boosting.held_out_at, rows))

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
        if self._boosting:
            gains = dict(zip(self.tree_inputs.keys, np.sqrt(self._boosting.gains()), strict=True))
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

    def _boost(
        self, z: np.ndarray, trust: np.ndarray, spread: np.ndarray | None, linear: np.ndarray
    ) -> np.ndarray:
        first = self._boosting is None
        if self._boosting is None:
            # Steps cannot follow a steep plane as closely as a plane can, but on their own they err
            # differently from it, which is worth more when the plane explains less.
            self._on_ridge = trimmed_scale(z - linear) < 0.2 * trimmed_scale(z) or len(z) > 30_000
            self._boosting = self._start_boosting(z)
        base = linear if self._on_ridge else 0
        goal = z - base

        def objective(output: np.ndarray) -> Objective:
            # Before any row is known to be normal, all take part, and Cauchy weights fade the wrong ones.
            if spread is None:
                scale, weights = (
                    np.full(len(z), max(trimmed_scale(thinned(goal - output, 5000)), self.least_scale)),
                    np.ones(len(z)),
                )
            else:
                scale, weights = spread, trust

            def derivatives(rows: np.ndarray, output: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
                error = output - goal[rows]
                hessian = weights[rows] * np.sqrt(cauchy_weights(error, 0.7 * scale[rows]))
                return hessian * error, hessian

            return Objective(
                derivatives, lambda rows, output: robust_loss(goal[rows] - output, scale[rows]).sum()
            )

        # Where columns may yet be pruned, the first trees may be thrown away, so there are fewer of them.
        most = (60 if len(z) >= _LEAST_PRUNED_ROWS else 150) if first else 100 if len(z) > 30_000 else 200
        self._boosting.grow(objective, most, 0.004 if first else 0.002)
        return base + self._boosting.held_out

    def _start_boosting(self, z: np.ndarray) -> Boosting:
        n = len(z)
        self.tree_inputs = TreeInputs.learn(self.main_terms(), self._features, z)
        X = self.tree_inputs.matrix(self._features)
        return Boosting(
            X,
            self.folds,
            self._settings.seed,
            eta=0.25 if n > 30_000 else 0.15 if n > 4000 else 0.1,
            max_depth=7 if n > 30_000 else 6 if n > 4000 else 5,
            min_child_weight=10 if n > 4000 else 4 if n >= LEAST_TREE_ROWS else 1,
            subsample=0.8 if 4000 < n <= 30_000 else 1,
            colsample_bynode=float(np.clip(8 / X.shape[1], 0.25, 0.75))
            if n <= 30_000 and X.shape[1] > 2
            else 1,
            max_bin=256 if n > 4000 else 64,
        )
