"""What keeps a model from passing the rows that it cannot see."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from outlier_core.columns.features import Features
from outlier_core.models.coverage import Coverage, Fences, gaps
from outlier_core.models.horizon import Horizon
from outlier_core.models.own_spread import OwnSpread
from outlier_core.numerics import drift
from outlier_core.stages.assessment import Assessment
from outlier_core.stages.scorer import Scorer

Tally = Counter[tuple[str, str]]  # (column, a gap, "above" or "excused") -> rows. Those of batches add up.

_CLEARLY_OFF = 3.0  # a score that one good row in a thousand has


@dataclass(frozen=True)
class Safeguards:
    coverage: Coverage
    # The published methods, and models of format 1, keep to their own rule and have neither of these.
    horizons: tuple[Horizon, ...] = ()
    own_spread: OwnSpread | None = None

    @classmethod
    def learn(
        cls,
        scorer: Scorer,
        target: str,
        features: Features,
        fences: Fences,
        verdict: Assessment,
        normal: np.ndarray,
    ) -> "Safeguards":
        """From the fitted rows, with only the columns that the scorer reads."""
        coverage = Coverage.learn(features, fences, verdict.spread)
        if np.isnan(scorer.p_values(np.zeros(1))).all():
            return cls(coverage)
        linear = scorer.describe().get("learner") == "linear"
        dated = sorted({name for name, part in features.numbers if part})
        horizons = tuple(Horizon.learn(name, features, linear) for name in dated)
        # A row that passed only because little is known of it must not stretch the bound on such rows.
        lacking = [rows for *_, rows in gaps(features, fences, features.columns())]
        vouched = normal & ~(np.any(lacking, axis=0) & (verdict.spread > coverage.tight))
        y = verdict.observed[vouched if vouched.any() else slice(None)]
        usual = coverage.usual | {(target, "excused"): _excused(scorer, verdict) / len(normal)}
        return cls(replace(coverage, usual=usual), horizons, OwnSpread.learn(y))

    def in_time(self, features: Features) -> Features:
        for horizon in self.horizons:
            features = horizon.apply(features)
        return features

    def bounded(self, scorer: Scorer, found: Assessment) -> np.ndarray:
        """The scores, given that a row whose range is wider than the target's own must also fit that."""
        score = found.score.copy()
        if own := self.own_spread:
            rows = _vague(own, scorer, found, (found.observed < own.lowest) | (found.observed > own.highest))
            score[rows] = np.maximum(score[rows], own.score(found.observed[rows]))
        return score

    def ranges(self, scorer: Scorer, found: Assessment, cutoff: float) -> tuple[np.ndarray, ...]:
        """Each row's expected, lowest and highest value, within what the target can be."""
        ranges = _, low, high = (scorer.expected(found), *scorer.accepted(found, cutoff))
        if not (own := self.own_spread):
            return ranges
        lowest, highest = own.limits(cutoff)
        vague = _vague(own, scorer, found, (low < lowest) | (high > highest))
        # A first negative value that fits, as a refund or a frost may, keeps its range.
        negative = np.flatnonzero(low < 0) if own.lowest >= 0 else vague[:0]
        fits = (found.observed[negative] < 0) & (found.score[negative] <= cutoff)
        negative = negative[(high[negative] > 0) & ~fits]
        for values in ranges:
            values[vague] = np.clip(values[vague], lowest, highest)
            values[negative] = np.maximum(values[negative], 0)
        return ranges

    def leaning(self, scorer: Scorer, found: Assessment) -> int:
        if not self.own_spread:
            return 0
        clear = found.take(np.flatnonzero(found.score > drift.SHOULDER[0]))
        return 2 * int(np.count_nonzero(clear.observed > scorer.expected(clear))) - len(clear.score)

    def excused(self, scorer: Scorer, found: Assessment) -> int:
        return _excused(scorer, found) if self.own_spread else 0

    def tally(self, features: Features, fences: Fences, names: Collection[str], found: Assessment) -> Tally:
        """How many scored rows were judged without each of the named columns."""
        scored = ~np.isnan(found.score)
        # A trend that the model follows well, such as that of a counter, is not far however long it runs.
        upset = (found.spread > self.coverage.tight) | (found.score > _CLEARLY_OFF)
        return Counter(
            {
                (name, gap): int(np.count_nonzero(rows & (upset if gap == "far" else True) & scored))
                for name, gap, rows in gaps(features, fences, names)
            }
        )


def _vague(own: OwnSpread, scorer: Scorer, found: Assessment, among: np.ndarray) -> np.ndarray:
    """The rows, `among` these, of which the features say less than the target's own spread does."""
    rows = np.flatnonzero(among)
    usual_cutoff = own.edge_score + 1  # a fixed one, since the scores must not depend on the table's
    return rows[~(own.width(*scorer.accepted(found.take(rows), usual_cutoff)) <= 1)]


def _excused(scorer: Scorer, found: Assessment) -> int:
    """How many rows pass far from their expected value, only because theirs is a common one, such as 0."""
    passing = found.take(np.flatnonzero(found.score == 0))  # a common value's score
    low, high = scorer.accepted(passing, _CLEARLY_OFF)
    return int(np.count_nonzero((passing.observed < low) | (passing.observed > high)))
