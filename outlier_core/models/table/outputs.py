"""A table's suspect cells, as the flag columns and as a row for each flagged cell."""

import numpy as np
import pyarrow as pa

from outlier_core.columns.encoder import Category
from outlier_core.columns.times import DAY
from outlier_core.models.cells import cells_of, number_texts, observed_texts
from outlier_core.models.table.assessment import TableAssessment
from outlier_core.models.table.blame.mends import REASON_CODES
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.network import LOG_10, Network
from outlier_core.models.table.numbers.relation import NumberRelation
from outlier_core.settings import ALL_FLAG_COLUMNS
from outlier_core.stages.assessment import REASONS


def _ranges(network: Network, cells: np.ndarray, cutoff: float) -> np.ndarray:
    """(3, cells): the expected, lowest and highest value; NaN for labels."""
    ranges = np.full((3, len(cells)), np.nan)
    for place in np.unique(cells["relation"][cells["relation"] >= 0]).tolist():
        relation, some = network.relations[place], np.flatnonzero(cells["relation"] == place)
        assert isinstance(relation, NumberRelation)
        center, spread = cells["center"][some], cells["spread"][some]
        evidence = cutoff * LOG_10 - network.log_weights[cells["column"][some]]
        # A cell that other columns' relations gave away still lies outside the range that is shown.
        evidence = np.fmin(evidence, cells["evidence"][some] - 0.5)
        with np.errstate(all="ignore"):
            ranges[:, some] = relation.expected(center), *relation.limits(center, spread, evidence)
        if relation.signs:
            negative = some[cells["suggested"][some] < 0]
            ranges[:, negative] = -ranges[:, negative][[0, 2, 1]]
    return ranges


def _words(codes: np.ndarray, words: tuple[str, ...]) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), pa.array(words, pa.string()))


def flag_table(network: Network, assessment: TableAssessment, cutoff: float) -> pa.Table:
    """What describes a row's worst cell is null unless the row is flagged."""
    score, cells = assessment.score, assessment.suspects[assessment.suspects["score"] > cutoff]
    worst = cells[np.diff(cells["row"], prepend=-1) > 0]
    unscored = np.isnan(score)
    ranges = np.full((3, len(score)), np.nan)
    ranges[:, worst["row"]] = _ranges(network, worst, cutoff)
    reasons = np.where(unscored, REASON_CODES["missing_target"], -1).astype(np.int8)
    columns = np.full(len(score), -1, np.int32)
    reasons[worst["row"]], columns[worst["row"]] = worst["reason"], worst["column"]
    numbers = (score, np.exp(-LOG_10 * score), *ranges)
    arrays = [
        pa.array(score > cutoff, mask=unscored),
        *(pa.array(values, mask=np.isnan(values)) for values in numbers),
        _words(reasons, tuple(REASONS)),
        _words(columns, network.checked),
    ]
    return pa.Table.from_arrays(arrays, names=list(ALL_FLAG_COLUMNS))


def _date_texts(seconds: np.ndarray, kind: pa.DataType) -> pa.Array:
    """As a column of this type writes them, or in ISO 8601 for one of text."""
    stamps = pa.array(
        np.nan_to_num(seconds).astype(np.int64),
        pa.timestamp("s", getattr(kind, "tz", None)),
        mask=np.isnan(seconds),
    )
    is_of_days = pa.types.is_date(kind) or not (pa.types.is_timestamp(kind) or (seconds % DAY > 0).any())
    return (stamps.cast(pa.date32()) if is_of_days else stamps).cast(pa.string())


def cell_table(network: Network, rows: Rows, cells: np.ndarray, cutoff: float) -> pa.Table:
    by_column = np.argsort(cells["column"], kind="stable")
    encoders = {column.name: column for column in rows.encoder.columns}
    observed, suggested = [], []
    for some in np.split(cells[by_column], np.flatnonzero(np.diff(cells["column"][by_column])) + 1):
        name, values = network.checked[some["column"][0]], some["suggested"]
        observed.append(observed_texts(rows.table[name], some["row"]))
        if isinstance(category := encoders[name], Category):
            codes = pa.array(np.nan_to_num(values).astype(int), mask=np.isnan(values))
            suggested.append(category.levels.take(codes).cast(pa.string()))
        elif network.kinds[name] == "date":
            suggested.append(_date_texts(values, rows.table[name].type))
        else:
            suggested.append(number_texts(values, rows.table[name].type))
    back = np.argsort(by_column)
    _, low, high = _ranges(network, cells, cutoff)
    return cells_of(
        position=cells["row"].copy(),
        column=_words(cells["column"].copy(), network.checked),
        observed=pa.concat_arrays(observed).take(back),
        suggested=pa.concat_arrays(suggested).take(back),
        low=low,
        high=high,
        score=cells["score"].copy(),
        reason=_words(cells["reason"].copy(), tuple(REASONS)),
        alternative=_words(cells["alternative"].copy(), network.checked),
        certain=cells["certain"].copy(),
    )
