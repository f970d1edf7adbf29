"""Terms that a search might add next: plain ones, hinges and products as in Friedman's MARS, and curves."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from outlier_core.models.table.inputs.partitions import Partition
from outlier_core.models.table.inputs.terms import Term
from outlier_core.numerics.least_squares import solve

_CURVED_TERMS = 4  # the first few terms carry the relation, and only they get hinges and products
_KNOTS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
_MOST_PAIRED = 40  # terms among which any two may be multiplied
_RARE_SHARE = 0.15  # of the rows
_LEAST_SEGMENT_ROWS = 10
_CURVE_POINTS, _ROWS_PER_POINT = 24, 40


class Offer(NamedTuple):
    share: float  # of the residuals' weighted variance that the term would explain
    term: Term
    values: np.ndarray
    gaps: np.ndarray


class Leftover(NamedTuple):
    """A fit so far."""

    X: np.ndarray  # (p, rows): what is already accounted for
    residuals: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Terms:
    terms: list[Term]
    matrix: np.ndarray  # (terms, rows)
    gaps: np.ndarray

    @cached_property
    def _squares(self) -> np.ndarray:
        return self.matrix**2

    @cached_property
    def rare(self) -> "Terms":
        """Those that nearly all rows have at their median."""
        return self.take(np.flatnonzero(np.mean(self.matrix != 0, axis=1) < _RARE_SHARE).tolist())

    def take(self, places: list[int]) -> "Terms":
        return Terms([self.terms[j] for j in places], self.matrix[places], self.gaps[places])

    def best(self, left: Leftover) -> list[Offer]:
        """By the squared partial correlation with the residuals. Empty if there are no terms."""
        if not self.terms:
            return []
        X, residuals, weights = left
        weighted = np.vstack([X, residuals]) * weights
        products, own = self.matrix @ weighted.T, self._squares @ weights
        cross, inverse = products[:, :-1], solve(weighted[:-1] @ X.T, np.eye(len(X)))
        through = cross @ inverse
        new = own - np.einsum("ij,ij->i", through, cross)
        pull = products[:, -1] - through @ (weighted[:-1] @ residuals)
        shares = np.where(new > 1e-9 * own, pull**2 / np.maximum(new, 1e-300), 0)
        j = int(shares.argmax())
        share = float(shares[j] / max(weighted[-1] @ residuals, 1e-300))
        return [Offer(share, self.terms[j], self.matrix[j], self.gaps[j])]

    def nonlinear(self, hinges: bool) -> "Terms":
        """The products of the first few, and their hinges."""
        plain = [j for j, term in enumerate(self.terms) if term.is_plain][:_CURVED_TERMS]
        terms, values, gaps = [], [], []
        for place, j in enumerate(plain):
            term, x = self.terms[j], self.matrix[j]
            some = np.sort(x[:: len(x) // 200 + 1])
            for knot in sorted(set(some[(_KNOTS * len(some)).astype(int)].tolist())) if hinges else ():
                terms.append(replace(term, knot=knot))
                values.append(np.maximum(x - knot, 0))
                gaps.append(self.gaps[j])
            for k in plain[: place + 1]:
                terms.append(replace(term, times=self.terms[k]))
                values.append(x * self.matrix[k])
                gaps.append(self.gaps[j] | self.gaps[k])
        return Terms(terms, np.array(values), np.array(gaps))

    def best_product(self, left: Leftover) -> list[Offer]:
        """Of any two, even if neither says anything alone."""
        if not 1 < len(self.terms) <= _MOST_PAIRED:
            return []
        pulls = (self.matrix * (left.weights * left.residuals)) @ self.matrix.T
        scores = pulls**2 / np.maximum((self._squares * left.weights) @ self._squares.T, 1e-300)
        j, k = np.unravel_index(scores.argmax(), scores.shape)
        term = replace(self.terms[j], times=self.terms[k])
        return Terms([term], self.matrix[[j]] * self.matrix[k], self.gaps[[j]] | self.gaps[k]).best(left)

    def best_in_a_segment(self, left: Leftover, segments: list[tuple[Partition, np.ndarray]]) -> list[Offer]:
        """The first term again, for one level of a category: a second currency, or the sign of refunds."""
        j = next((j for j, term in enumerate(self.terms) if term.is_plain), None)
        if j is None or not segments:
            return []
        x, best = self.matrix[j] - self.terms[j].zero, []
        pulls, squares = x * left.weights * left.residuals, x**2 * left.weights
        for partition, codes in segments:
            scores = np.bincount(codes, pulls) ** 2 / np.maximum(np.bincount(codes, squares), 1e-300)
            scores *= np.bincount(codes) >= _LEAST_SEGMENT_ROWS
            best.append((scores.max(), int(scores.argmax()), partition, codes))
        _, level, partition, codes = max(best, key=lambda each: each[0])
        term = replace(self.terms[j], segment=(partition, level))
        return Terms([term], (x * (codes == level))[None], self.gaps[[j]]).best(left)

    def curve(self, j: int, left: Leftover) -> list[Offer]:
        """The broken line along one term that fits the residuals best."""
        x, n_points = self.matrix[j], min(_CURVE_POINTS, len(left.weights) // _ROWS_PER_POINT)
        points = np.unique(np.quantile(x[~self.gaps[j]], np.linspace(0, 1, n_points)))
        if len(points) < 4:
            return []
        A = np.vstack([[np.interp(x, points, hat) for hat in np.eye(len(points))[1:]], left.X])
        weighted = A * (left.weights * ~self.gaps[j])
        heights = np.r_[0, solve(weighted @ A.T, weighted @ left.residuals)[: len(points) - 1]]
        heights /= max(np.interp(x, points, heights).std(), 1e-300)
        term = replace(self.terms[j], curve=np.array([points, heights]))
        return Terms([term], np.interp(x, points, heights)[None], self.gaps[[j]]).best(left)
