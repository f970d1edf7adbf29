"""The end of the last stage: the relations as a model, and its verdict on the sampled rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from outlier_core.errors import InputError
from outlier_core.models.fit import Fit
from outlier_core.models.scope import nothing_to_check
from outlier_core.models.table import cutoff, scoring, sight
from outlier_core.models.table.fitting import fit_relations
from outlier_core.models.table.inputs.rows import Rows
from outlier_core.models.table.model import TableModel
from outlier_core.models.table.network import Network
from outlier_core.models.table.numbers.draft import Draft
from outlier_core.models.table.numbers.relation import NumberRelation
from outlier_core.models.table.numbers.units import unit_factors
from outlier_core.models.table.relation import Reading, Relation
from outlier_core.models.table.state import Progress, TableState
from outlier_core.numerics.cutoff import tail
from outlier_core.numerics.threads import in_threads

_EVEN_SHARE = 0.25  # of the weight is shared out evenly: a column with no error so far may get one
_EVEN_ERRORS = 5  # and so many errors are, so that one or two do not set the weights
_MARGIN = 0.5  # above the cut-off, for a cell to count: a long tail has many that only just pass
_UNNAMED = 0.3  # in a close call, the column that the user had doubts about takes the blame
_COLUMNS_AT_ONCE = 16  # between reports of progress
_WEIGHING_ROWS = 30_000


def conclude(state: TableState, tell: Progress) -> TableState:
    names = sorted({*(draft.target for draft in state.drafts), *state.keys, *state.dates})
    relations, readings = _fit_all(names, state, tell)
    relations = _with_horizons(relations)
    read = {name for relation in relations for name in (relation.target, *relation.predictors())}
    checked = tuple(name for name in state.reader.kinds if name in read and name in names)
    left_out = state.reader.left_out | state.unchecked
    left_out |= {name: "a category that no other column explains" for name in names if name not in read}
    targets = state.settings.target or checked
    if lost := [name for name in targets if name not in checked]:
        raise InputError(f"The target {lost[0]!r} cannot be checked: {left_out[lost[0]]}.")
    if not targets:
        raise nothing_to_check(left_out)

    labels = {name: state.labels[name] for name in checked if name in state.labels}
    network = Network(checked, np.full(len(checked), 1 / len(checked)), tuple(relations), labels)
    network = replace(network, weights=_weights(network, targets, state, readings))
    verdict = scoring.assess_fitted(network, targets, state.sample, readings, state.places)

    reader = state.reader.only({name for relation in relations for name in relation.columns()})
    gaps = {key: share for key, share in sight.usual_gaps(state.sample).items() if key[0] in reader.kinds}
    model = TableModel(
        reader.encoder,
        reader.kinds,
        left_out,
        targets,
        network,
        state.settings.sensitivity,
        gaps,
        state.notes | {"unit_factors": _unit_factors(relations, readings, targets, state.sample)},
    )
    return replace(state, candidates=None, drafts=(), fit=Fit(model, state.rows, verdict))


def _fit_all(names: list[str], state: TableState, tell: Progress) -> tuple[list[Relation], list[Reading]]:
    drafts: dict[str, list[Draft]] = {name: [] for name in names}
    for draft in state.drafts:
        drafts[draft.target].append(draft)
    fitted = []
    for start in range(0, len(names), _COLUMNS_AT_ONCE):
        some = names[start : start + _COLUMNS_AT_ONCE]
        for found in in_threads(lambda name: fit_relations(name, drafts[name], state), some):
            fitted += found
        for done, name in enumerate(some, start + 1):
            tell(name, done, len(names))
    return [relation for relation, _ in fitted], [reading for _, reading in fitted]


def _unit_factors(
    relations: list[Relation], readings: list[Reading], targets: tuple[str, ...], sample: Rows
) -> list[dict[str, Any]]:
    found: dict[tuple[str, str], dict[str, Any]] = {}
    with np.errstate(all="ignore"):
        for relation, reading in zip(relations, readings, strict=True):
            if isinstance(relation, NumberRelation) and relation.target in targets and not relation.backup:
                found |= {
                    (one["target"], one["column"]): one for one in unit_factors(relation, reading, sample)
                }
    return list(found.values())


def _with_horizons(relations: list[Relation]) -> list[Relation]:
    """What is only predicted by a part of a date, such as the day of the month, ages as that date does."""
    parts = {
        each.target: each.horizon for each in relations if isinstance(each, NumberRelation) and each.horizon
    }
    for place, each in enumerate(relations):
        if isinstance(each, NumberRelation) and not each.exact and (used := each.predictors() & parts.keys()):
            relations[place] = replace(each, horizon=parts[min(used)])
    return relations


def _weights(
    network: Network, targets: tuple[str, ...], state: TableState, readings: list[Reading]
) -> np.ndarray:
    """Each column's share of the errors that show when all columns weigh the same."""
    rows = np.arange(min(state.sample.n, _WEIGHING_ROWS))
    cells = scoring.assess_fitted(network, network.checked, state.sample, readings, rows).suspects
    bar = cutoff.cutoff(tail(cells["score"]), len(rows), state.settings.sensitivity)
    counts = np.bincount(cells["column"][cells["score"] > bar + _MARGIN], minlength=len(network.checked))
    weights = counts + (_EVEN_ERRORS + counts.sum() * _EVEN_SHARE / (1 - _EVEN_SHARE)) / len(counts)
    is_target = np.isin(network.checked, targets)
    return np.where(is_target, 1, _UNNAMED) * weights / weights[is_target].sum()
