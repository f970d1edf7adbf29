"""The relations that each numeric column gets: its best, a second on other columns, and its own spread."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from outlier_core.models.table.inputs.candidates import Candidates
from outlier_core.models.table.numbers.additive import MAJORITY, held_scale
from outlier_core.models.table.numbers.form import EXACT_GAIN, LEAST_ROWS, TIGHT_GAIN, Form, Start, teaching
from outlier_core.models.table.numbers.hints import Hint
from outlier_core.models.table.numbers.search import ESSENTIAL_GAIN, RACE_STEPS, Search

_NEARLY = 0.75  # as good a gain as another
_DROWNING = 2  # times the spread of a column's middle half
_MOST_STEPS = 30
_LEAST_TOTAL_GAIN = 0.1  # a column explained less than this is judged by its own spread


def find_form(
    name: str,
    candidates: Candidates,
    usable: np.ndarray,
    without: Collection[str] = (),
    start: Start | None = None,
    by_measurements: bool = False,
) -> Form:
    """`usable` marks the candidates' rows that teach. The columns `without` are no predictors.

    Only `by_measurements` may a value be looked up by another number's, such as a price by its total.
    """
    searches = [
        Search(name, scale, candidates, usable, {name, *without}, by_measurements)
        for scale in candidates.scales[name, ""]
    ]
    raced = [
        (search, search.advance(search.with_terms(start), RACE_STEPS, curved=False)) for search in searches
    ]
    search, step = min(raced, key=lambda pair: pair[0].cost(pair[1]))
    plainest = min(searches, key=lambda other: other.cost(other.start))
    step = search.advance(replace(step, finished=False), _MOST_STEPS)
    if (gain := plainest.cost(plainest.start) - search.cost(step)) < _LEAST_TOTAL_GAIN:
        return Form(plainest.scale, plainest.scale, (), (), gain)
    step, essential = search.pruned(step)
    partitions = tuple(candidates.partitions[j] for j in step.partitions)
    gain = plainest.cost(plainest.start) - search.cost(step)
    shrinkages = tuple(effects.shrinkage for effects in step.fit.effects)
    return Form(
        search.scale,
        plainest.scale,
        step.terms,
        partitions,
        gain,
        essential,
        shrinkages,
        search.offsets(step),
        step.fit.coef[1:],
        step.fit.scale,
        search.in_all_rows(step.fit.weights),
        usable,
    )


def _usable(name: str, candidates: Candidates) -> np.ndarray:
    return teaching(candidates.rows.values((name, "")), candidates.scales[name, ""][0])


def _may_be_bent(form: Form, y: np.ndarray) -> bool:
    """By very many wrong rows: then the search gets somewhere but not far, or the far rows drown all else."""
    if form.gain > EXACT_GAIN or form.scale.coarse:
        return False
    return form.gain > 0 or held_scale(form.own_scale.modelled(y)) > _DROWNING


def _far_rows(name: str, candidates: Candidates, usable: np.ndarray) -> np.ndarray:
    """The rows that lie far from a simple relation which the majority follows closely."""
    raced = []
    for scale in candidates.scales[name, ""]:
        search = Search(name, scale, candidates, usable, {name}, by_measurements=False, held_at=MAJORITY)
        raced.append((search, search.advance(search.start, RACE_STEPS, curved=False)))
    search, step = min(raced, key=lambda pair: pair[0].cost(pair[1]))
    if search.start.fit.loss - step.fit.loss < ESSENTIAL_GAIN:
        return np.zeros(len(usable), bool)
    return search.far_rows(name, step)


def best_form(name: str, candidates: Candidates) -> Form | None:
    """None if the column has too few values."""
    if (name, "") not in candidates.scales:
        return None
    usable = _usable(name, candidates)
    if np.count_nonzero(usable) < LEAST_ROWS:
        return None
    form = find_form(name, candidates, usable, by_measurements=True)
    if _may_be_bent(form, candidates.rows.values((name, ""))[usable]):
        far = _far_rows(name, candidates, usable)
        if far.any():
            usable = usable & ~far
            form = find_form(name, candidates, usable, by_measurements=True)
    if not any(partition.is_of_measurements for partition in form.partitions):
        return form
    # Two products may share a total by chance, so a look-up by a measurement has to be clearly better.
    plain = find_form(name, candidates, usable)
    return plain if plain.gain > min(form.gain * _NEARLY, EXACT_GAIN) else form


def all_forms(name: str, best: Form, hint: Hint | None, everything: Candidates) -> list[Form]:
    """The best first, and the column's own spread last."""
    if not best.columns() and not hint:
        return [best]
    candidates = everything.near(name)
    usable = _usable(name, candidates) if best.taught is None else best.taught
    second = None
    if hint:
        other = find_form(name, candidates, usable, start=hint.start)
        best, second = sorted((best, other), key=lambda form: -form.gain)
    forms = [best] if best.columns() else []
    if second and second.gain > EXACT_GAIN and best.essential.isdisjoint(second.columns()):
        forms.append(second)
    elif best.gain > TIGHT_GAIN and best.essential:
        by_terms = best.essential & {factor.key[0] for term in best.terms for factor in term.factors}
        second = find_form(name, candidates, usable, without=by_terms or best.essential)
        forms += [second] if second.columns() else []
    forms = [*sorted(forms, key=lambda form: -form.gain), Form(best.own_scale, best.own_scale, (), ())]
    return [forms[0], *(replace(form, backup=form.gain < TIGHT_GAIN) for form in forms[1:])]
