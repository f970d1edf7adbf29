"""Each column's relations, with what they say of every sampled row by the other rows."""

from collections.abc import Iterator

import numpy as np

from outlier_core.columns.encoder import Category
from outlier_core.models.table.dates import fit_spans
from outlier_core.models.table.inputs.candidates import Candidates
from outlier_core.models.table.labels.classifier_fit import fit_classifier, is_separable
from outlier_core.models.table.labels.exchanges import Exchange
from outlier_core.models.table.labels.lookup_fit import fit_lookup
from outlier_core.models.table.labels.spelling import Spelling
from outlier_core.models.table.numbers.draft import Draft
from outlier_core.models.table.numbers.fit import fit_relation
from outlier_core.models.table.relation import Reading, Relation
from outlier_core.models.table.state import TableState

_VOUCHED_SHARE = 0.5  # of a common value's rows must fit a relation, for the later ones to accept the value

Fitted = tuple[Relation, Reading]


def fit_relations(name: str, drafts: list[Draft], state: TableState) -> list[Fitted]:
    """The best first. `drafts` are the column's own, if it is a number."""
    assert state.candidates is not None
    with np.errstate(all="ignore"):
        if name in state.dates:
            return [(span, span.read(state.sample)) for span in fit_spans(name, state.dates, state.sample)]
        near = state.candidates.near(name)
        if name in state.keys:
            return [*_of_label(name, state, near), *_of_words(name, state, near)]
        return list(_of_number(name, drafts, state, near))


def _of_number(name: str, drafts: list[Draft], state: TableState, near: Candidates) -> Iterator[Fitted]:
    values = state.sample.values((name, ""))
    vouched: set[float] = set()
    for draft in drafts:
        relation, reading = fit_relation(
            name, draft.fitted(), state.sample, near, state.settings.seed, vouched
        )
        for value in relation.scale.point_masses:
            if np.mean(reading.evidence[values == value] <= 1) > _VOUCHED_SHARE:
                vouched.add(value)
        yield relation, reading


def _of_label(name: str, state: TableState, near: Candidates) -> Iterator[Fitted]:
    assert state.candidates is not None
    label, keys, named = state.labels[name], state.keys[name], name in state.settings.target
    by_a_key = max((key.explained for key in keys), default=0)
    # A label that a tight relation needs is checked by that relation, and more surely than by a line.
    if named or (name not in state.essential and is_separable(label, near, by_a_key)):
        found = fit_classifier(label, state.sample, state.candidates if named else near, state.settings)
        yield from [found] if found else []
    for key in keys:
        if lookup := fit_lookup(label, key, state.sample):
            yield lookup, lookup.verdict(state.sample, held_out=True)


def _of_words(name: str, state: TableState, near: Candidates) -> Iterator[Fitted]:
    """Misspelt levels, and those that belong in another category."""
    label, sample = state.labels[name], state.sample
    column = next(column for column in sample.encoder.columns if column.name == name)
    others = [each for each in near.partitions if each.column != name]
    if isinstance(column, Category) and (spelling := Spelling.learn(label, column.levels, sample, others)):
        yield spelling, spelling.read(sample)
        categories = (each.column for each in others if each.points is None and each.column in state.keys)
        exchange = Exchange(name, False, False, label, tuple(state.labels[each] for each in categories))
        yield exchange, exchange.read(sample)
