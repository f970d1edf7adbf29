"""The four stages, for many columns at once.

The first finds what explains each column. Every numeric relation then goes through the default method's own
stages, on that handful of terms. The last adds what only the whole sample can tell, and blames its cells.
"""

from collections.abc import Callable
from dataclasses import replace

from outlier_core.columns.encoder import Number
from outlier_core.columns.moments import Moment
from outlier_core.models.table.conclusion import conclude
from outlier_core.models.table.inputs.candidates import Candidates
from outlier_core.models.table.labels.lookup_fit import Key, find_keys
from outlier_core.models.table.labels.lookups import Label
from outlier_core.models.table.numbers.draft import Draft
from outlier_core.models.table.numbers.form import LEAST_ROWS, TIGHT_GAIN, Form
from outlier_core.models.table.numbers.forms import all_forms, best_form, inverses, spans
from outlier_core.models.table.state import TableState
from outlier_core.settings import STAGES
from outlier_core.stages.default import DEFAULT_STAGES

Progress = Callable[[str, int, int], None]  # a column that is done, how many are, and of how many


def run_stage(name: str, state: TableState, progress: Progress | None) -> TableState:
    def tell(column: str, done: int, total: int) -> None:
        if progress:
            progress(column, done, total)

    if name == STAGES[0]:
        state = _find_relations(state, tell)
    drafts = []
    for draft in state.drafts:
        drafts.append(replace(draft, state=DEFAULT_STAGES[name](draft.state)) if draft.state else draft)
    state = replace(state, drafts=tuple(drafts))
    return conclude(state, tell) if name == STAGES[-1] else state


def _find_relations(state: TableState, tell: Progress) -> TableState:
    """For the targets, and for the columns that explain them: a wrong cell there must not pass for theirs."""
    everything, settings = Candidates.of(state.sample), state.settings
    labels = _labels(state, everything)
    dates = [column.name for column in state.reader.encoder.columns if isinstance(column, Moment)]
    queue = list(settings.target or (column.name for column in state.reader.encoder.columns))
    keys, unchecked = {}, {}
    forms: dict[str, Form] = {}

    for done, name in enumerate(queue, 1):
        found: list[Key] | list[Form] = []
        if name in dates:
            pass  # its relations need no search
        elif name in labels:
            found = keys[name] = find_keys(labels[name], everything.near(name))
        elif form := best_form(name, everything.near(name)):
            found, forms[name] = [form], form
        else:
            unchecked[name] = f"fewer than {LEAST_ROWS} values"
        if name in settings.target:
            others = set(dates) if name in dates else {other for each in found for other in each.columns()}
            others -= set(queue)
            # Some other number would make any label right, so a label's errors are not put down to numbers.
            queue += sorted(others & labels.keys() if name in labels else others)
        tell(name, done, len(queue))
    hints = inverses(forms, everything) | spans(forms, everything)
    drafts = [
        Draft.of(name, form, everything, settings)
        for name, best in forms.items()
        for form in all_forms(name, best, hints.get(name), everything)
    ]
    notes = state.notes | {"relations": len(drafts) + sum(map(len, keys.values()))}
    return replace(
        state,
        candidates=everything,
        drafts=tuple(drafts),
        labels=labels,
        keys=keys,
        dates=[name for name in dates if name in queue],
        essential=frozenset(name for d in drafts if d.form.gain > TIGHT_GAIN for name in d.form.essential),
        unchecked=unchecked,
        notes=notes,
    )


def _labels(state: TableState, candidates: Candidates) -> dict[str, Label]:
    """The categories, and the numbers that have two values."""
    numbers = {column.name for column in state.reader.encoder.columns if isinstance(column, Number)}
    return {
        each.column: Label.of(each, state.sample)
        for each in candidates.partitions
        if each.points is None or (each.column in numbers and not each.binned and len(each.points) == 2)
    }
