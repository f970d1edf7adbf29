"""The four stages, for many columns at once.

The first finds what explains each column. Every numeric relation then goes through the default method's own
stages, on that handful of terms. The last adds what only the whole sample can tell, and blames its cells.
"""

from dataclasses import replace

import numpy as np

from outlier_core.columns.encoder import Number
from outlier_core.columns.moments import Moment
from outlier_core.models.table.conclusion import conclude
from outlier_core.models.table.inputs.candidates import Candidates
from outlier_core.models.table.labels.keys import Key, find_keys
from outlier_core.models.table.labels.lookups import Label
from outlier_core.models.table.numbers.draft import Draft
from outlier_core.models.table.numbers.form import EXACT_GAIN, LEAST_ROWS, TIGHT_GAIN, Form
from outlier_core.models.table.numbers.forms import all_forms, best_form
from outlier_core.models.table.numbers.hints import hints_for
from outlier_core.models.table.state import Progress, TableState
from outlier_core.settings import STAGES
from outlier_core.stages.default import DEFAULT_STAGES

_DISTINCT_SHARE, _LEAST_COUNTED = 0.99, 30  # of a counter's values; and rows, so that this is no chance
_CONSECUTIVE_SHARE = 0.9  # of its steps are 1, unless the rows are a sample


def run_stage(name: str, state: TableState, progress: Progress | None) -> TableState:
    tell = progress or (lambda *_: None)
    if name == STAGES[0]:
        state = _find_relations(state, tell)
    drafts = (
        replace(each, state=DEFAULT_STAGES[name](each.state)) if each.state else each for each in state.drafts
    )
    state = replace(state, drafts=tuple(drafts))
    return conclude(state, tell) if name == STAGES[-1] else state


def _find_relations(state: TableState, tell: Progress) -> TableState:
    """For the targets, and for the columns that explain them: a wrong cell there must not pass for theirs."""
    everything, targets, columns = (
        Candidates.of(state.sample),
        state.settings.target,
        state.reader.encoder.columns,
    )
    labels = _labels(state, everything)
    dates = [column.name for column in columns if isinstance(column, Moment)]
    queue = list(targets or (column.name for column in columns))
    keys: dict[str, list[Key]] = {}
    forms: dict[str, Form] = {}
    unchecked = {}
    for done, name in enumerate(queue, 1):
        related: set[str] = set()
        if name in dates:
            related = set(dates)
        elif name in labels:
            keys[name] = find_keys(labels[name], everything.near(name))
            # Some other number would make any label right, so a label's errors are not put down to numbers.
            related = {other for key in keys[name] for other in key.columns()} & labels.keys()
        elif not (form := best_form(name, everything.near(name))):
            unchecked[name] = f"fewer than {LEAST_ROWS} values"
        elif name not in targets and _is_a_counter(state.sample.values((name, "")), form, dates):
            unchecked[name] = "a counter"
        else:
            forms[name], related = form, form.columns()
        if name in targets:
            queue += sorted(related - set(queue))
        tell(name, done, len(queue))
    hints = hints_for(forms, everything)
    drafts = tuple(
        Draft.of(name, form, everything, state.settings)
        for name, best in forms.items()
        for form in all_forms(name, best, hints.get(name), everything)
    )
    return replace(
        state,
        candidates=everything,
        drafts=drafts,
        labels=labels,
        keys=keys,
        dates=[name for name in dates if name in queue],
        essential=frozenset(name for d in drafts if d.form.gain > TIGHT_GAIN for name in d.form.essential),
        unchecked=unchecked,
        notes=state.notes | {"relations": len(drafts) + sum(map(len, keys.values()))},
    )


def _is_a_counter(values: np.ndarray, form: Form, dates: list[str]) -> bool:
    """Whole numbers that go up row by row, or with the time. Later rows will lie beyond any range."""
    values = values[np.isfinite(values)]
    if len(values) < _LEAST_COUNTED or (np.rint(values) != values).any():
        return False
    steps = np.diff(np.unique(values))
    if len(steps) < _DISTINCT_SHARE * (len(values) - 1):
        return False
    follows_time = form.gain > EXACT_GAIN and form.columns() <= set(dates)
    return follows_time or bool(np.mean(steps == 1) > _CONSECUTIVE_SHARE and form.gain < TIGHT_GAIN)


def _labels(state: TableState, candidates: Candidates) -> dict[str, Label]:
    """The categories, and the numbers that have two values."""
    numbers = {column.name for column in state.reader.encoder.columns if isinstance(column, Number)}
    return {
        each.column: Label.of(each, state.sample)
        for each in candidates.partitions
        if each.points is None or (each.column in numbers and not each.binned and len(each.points) == 2)
    }
