"""Where to start the search for a relation none of whose terms says anything alone, such as a difference."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from outlier_core.models.table.inputs.candidates import Candidates
from outlier_core.models.table.numbers.form import EXACT_GAIN, LEAST_ROWS, Form, Start
from outlier_core.models.table.numbers.search import ESSENTIAL_GAIN

_MOST_DATES, _STRAYS, _FOLLOWS = 8, 0.01, 0.8  # that are paired; a share of their spans; a correlation


class Hint(NamedTuple):
    gain: float  # about what that would be
    start: Start


def hints_for(forms: dict[str, Form], candidates: Candidates) -> dict[str, Hint]:
    return _inverses(forms, candidates) | _spans(forms, candidates)


def _inverses(forms: dict[str, Form], candidates: Candidates) -> dict[str, Hint]:
    """Other columns' relations, each solved for one of its terms."""
    found: dict[str, Hint] = {}
    as_term = {(term.key, term.scale.power): term for term in candidates.terms}
    for name, form in forms.items():
        plain = {t: s for t, s in zip(form.terms, form.slopes, strict=True) if t.is_plain}
        for term, slope in plain.items():
            column, gain = term.key[0], float(np.log(abs(slope) / form.noise + 1e-9))
            if column not in forms or gain <= (found[column].gain if column in found else 2 * ESSENTIAL_GAIN):
                continue
            is_news = gain > EXACT_GAIN and name not in forms[column].columns()
            if is_news or gain > forms[column].gain + ESSENTIAL_GAIN:
                start = Start([as_term[(name, ""), form.scale.power], *plain], form.weights)
                found[column] = Hint(gain, start)
    return found


def _spans(forms: dict[str, Form], candidates: Candidates) -> dict[str, Hint]:
    """For the columns that follow the time between two dates, such as a stay's nights: where to start."""
    found, dates = {}, candidates.dates[:_MOST_DATES]
    places = [j for j, term in enumerate(candidates.terms) if term.key[0] in forms and term.scale.power == 1]
    for first, second in combinations(dates, 2):
        span = candidates.rows.values(second.key) - candidates.rows.values(first.key)
        if np.count_nonzero(known := ~np.isnan(span)) < LEAST_ROWS:
            continue
        span = np.clip(span[known], *np.quantile(span[known], [_STRAYS, 1 - _STRAYS]))
        for j in places:
            if abs(np.corrcoef(span, candidates.matrix[j, known])[0, 1]) > _FOLLOWS:
                found[candidates.terms[j].key[0]] = Hint(0.0, Start([first, second], 1.0))
    return found
