"""The means of a key's levels, from all the rows. A sample has too few rows of each of 60,000 products."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from outlier_core.columns.encoder import Category, Encoder, Reader
from outlier_core.columns.features import UNSEEN, Features, Key
from outlier_core.columns.text import decoded
from outlier_core.models.table.thin_keys import pairs_of
from outlier_core.numerics.null import Null
from outlier_core.numerics.robust import median, thinned, trimmed_scale
from outlier_core.sources.names import aligned
from outlier_core.stages.assessment import Assessment
from outlier_core.stages.learners.design import COMMON_ROWS, Design
from outlier_core.stages.learners.levels import Grouping, LevelEffects
from outlier_core.stages.learners.scale import LocalScale, fit_scale
from outlier_core.stages.policy import LEAST_NOISE
from outlier_core.stages.regression import Regression
from outlier_core.stages.scorer import Scorer
from outlier_core.stages.state import FitState

_LEAST_THIN_SHARE = 0.02  # of the sampled rows, in levels too thin for a mean
_LEAST_PAIRS, _MOST_PAIRS = 200, 10_000
_ALIKE = 0.8  # a level matters if two of its rows differ by less than this share of what any two do
_MOST_RESIDUALS = 2_000_000  # are held, shared out among the levels
_LEAST_PER_LEVEL = 4
_NOISE_ROWS = 100_000


@dataclass(frozen=True)
class LevelMeans:
    """A pass over the table: `residuals` of each batch, `merged` as they come, and then `applied`.

    A level keeps a bounded draw of its residuals. Plain sums would take in its errors.
    """

    key: Key
    reader: Reader
    scorer: Scorer  # without the key's effects, and without noise: its spread is what it cannot know

    @classmethod
    def wanted(cls, state: FitState, total_rows: int) -> "LevelMeans | None":
        """For the key that matters most, if the sample holds too little of its levels."""
        assert state.scorer is not None
        main, found = state.scorer.main(), []
        if total_rows < 1.5 * len(state.y) or state.settings.group_by or not isinstance(main, Regression):
            return None
        for key in (level.key for level in main.levels if level.values is None):
            codes = state.features.codes[key]
            if np.mean(np.bincount(codes)[codes] < COMMON_ROWS) < _LEAST_THIN_SHARE:
                continue
            others = tuple(level for level in main.levels if level.key != key)
            bare = replace(main, levels=others, scale=LocalScale(LEAST_NOISE))
            means = cls(key, state.reader.only(state.scorer.columns()), state.scorer.with_main(bare))
            if len(pairs := thinned(pairs_of(codes), _MOST_PAIRS)) >= _LEAST_PAIRS:
                one, other = (
                    means._residuals(state.features.take(rows), state.y[rows])[0] for rows in pairs.T
                )
                within, between = (
                    np.nan_to_num(one - second) for second in (other, np.roll(other, len(one) // 2))
                )
                found.append((trimmed_scale(within) / trimmed_scale(between), means))
        ratio, best = min(found, key=lambda entry: entry[0], default=(1.0, None))
        return best if ratio < _ALIKE else None

    @property
    def columns(self) -> list[str]:
        return list(self.reader.kinds)

    def residuals(self, table: pa.Table) -> pa.Table:
        residual, found = self._residuals(self.reader.encoder.encode(table), self.reader.y(table))
        level = decoded(aligned(table, [self.key[0]])[self.key[0]])
        columns = {"level": level, "residual": residual, "center": found.center, "unsure": found.spread**2}
        return pa.table(columns).filter(np.isfinite(residual))

    def merged(self, parts: Iterable[pa.Table]) -> pa.Table:
        held: list[pa.Table] = []
        limit = 2 * _MOST_RESIDUALS
        for part in parts:
            held.append(part)
            if sum(map(len, held)) > limit:
                held = [_drawn(pa.concat_tables(held))]
                limit = len(held[0]) + _MOST_RESIDUALS
        return pa.concat_tables(held)

    def applied(self, state: FitState, residuals: pa.Table) -> FitState:
        """With every level known to the encoder, and their effects, the noise and the null learned anew."""
        assert state.scorer is not None
        main, residuals = state.scorer.main(), _drawn(residuals)
        assert isinstance(main, Regression)
        category, codes = self._extended(residuals["level"])
        old = next(level for level in main.levels if level.key == self.key)
        grouping = Grouping(self.key, None, codes, np.ones(len(category.levels), bool), old.variance[UNSEEN])
        effects, scale, z = _fitted(
            grouping, *(residuals[name].to_numpy() for name in ("residual", "center", "unsure"))
        )
        levels = tuple(replace(effects, matters=True) if level is old else level for level in main.levels)
        main = replace(
            main, levels=levels, scale=scale, null=Null.fit(z, max(main.null.degrees)), even_odds=None
        )
        columns = (category if each.name == category.name else each for each in state.reader.encoder.columns)
        features = replace(
            state.features, n_levels=state.features.n_levels | {self.key: len(category.levels)}
        )
        state = replace(
            state, reader=replace(state.reader, encoder=Encoder(tuple(columns))), features=features
        )
        scorer = self.scorer.with_main(main)
        return state.concluded(
            scorer, scorer.assess_in_pieces(features, state.y), means_from_all_rows=self.key[0]
        )

    def _residuals(self, features: Features, y: np.ndarray) -> tuple[np.ndarray, Assessment]:
        """NaN where the row is no concern of the main regression."""
        main, found = self.scorer.main(), self.scorer.assess_in_pieces(features, y)
        assert isinstance(main, Regression)
        with np.errstate(all="ignore"):
            z = main.target.modelled(y)
        modelled = (found.part == 0) & ~np.isin(y, main.target.point_masses)
        return np.where(modelled, z - found.center, np.nan), found

    def _extended(self, levels: pa.ChunkedArray) -> tuple[Category, np.ndarray]:
        """New levels go last, so that the codes in the rest of the model keep their meaning."""
        old = next(column for column in self.reader.encoder.columns if column.name == self.key[0])
        assert isinstance(old, Category)
        new = Category.learn(old.name, levels.filter(old.encode(levels)[self.key] == UNSEEN))
        category = replace(old, levels=pa.concat_arrays([old.levels, new.levels.cast(old.levels.type)]))
        return category, category.encode(levels)[self.key]


def _fitted(
    grouping: Grouping, residual: np.ndarray, center: np.ndarray, unsure: np.ndarray
) -> tuple[LevelEffects, LocalScale, np.ndarray]:
    """The effects, the noise around them, and the held-out standardised residuals that show its shape."""
    one, other = pairs_of(grouping.codes).T
    start = trimmed_scale(residual[one] - residual[other]) / np.sqrt(2)
    effects, held_out, variance = grouping.fit(residual, start**2 + unsure)
    variance += unsure
    rows = thinned(np.flatnonzero(variance <= max(start**2, median(variance))), _NOISE_ROWS)
    errors, center, variance = (residual - held_out)[rows], (center + held_out)[rows], variance[rows]
    nothing, agreed = Features(len(rows), {}, {}, {}), np.zeros(len(rows))
    size = np.abs(errors) / np.sqrt(1 + variance / start**2)
    scale = fit_scale(Design((), (), ()), nothing, center, agreed, size, np.arange(len(rows)), 0.0)
    scale = replace(scale, least=LEAST_NOISE)
    return effects, scale, errors / np.sqrt(scale.predict(nothing, center, agreed) ** 2 + variance)


def _drawn(residuals: pa.Table) -> pa.Table:
    """Each level's share of the rows, picked by their last bits, so that their order does not matter."""
    levels = residuals["level"].combine_chunks().dictionary_encode(null_encoding="encode")
    codes = levels.indices.to_numpy().astype(np.uint64)
    order = np.argsort(
        codes << np.uint64(32) | residuals["residual"].to_numpy().view(np.uint64) & np.uint64(2**32 - 1)
    )
    counts = np.bincount(levels.indices.to_numpy())
    rank = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    return residuals.take(order[rank < max(_MOST_RESIDUALS // len(counts), _LEAST_PER_LEVEL)])
