"""The two steps that pass over every row."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from attrs import evolve

from outlier_core import report
from outlier_core.errors import InputError
from outlier_core.findings.repairs import Repairs
from outlier_core.findings.reviews import AcceptedRows, hashed_columns
from outlier_core.run.outputs import documents, manifest
from outlier_core.run.outputs.parts import PartWriter
from outlier_core.run.retries import StorageError
from outlier_core.run.scoring import Scoring
from outlier_core.run.steps.comparing import compared
from outlier_core.run.steps.references import Draft, Fitting, Plan, Scores, step
from outlier_core.run.writing import Writing, Written
from outlier_core.settings import STAGES
from outlier_core.validation.sight import sight_checks


@step(STAGES[-1], "plan")
def score(given: Fitting | Plan) -> Scores:
    """Score every row, by the fitting's model or the plan's saved one, and set the cut-off."""
    fitting = given if isinstance(given, Fitting) else None
    plan, fit = given.plan, fitting.fit if fitting else None
    assert plan
    plan = compared(plan)
    model = fit.model if fit else plan.saved
    if model is None:
        raise InputError(f"This run has no saved model, so score takes the result of {STAGES[-1]}.")
    workers, pieces = plan.session.workers, plan.source.pieces
    n_threads = workers.threads_each(len(pieces))
    work = Scoring(plan.reading(*model.columns), model, fit, plan.hidden, plan.folder.scratch, n_threads)
    scored = list(workers.each(work, pieces, plan.counter("score")))
    n_scored = sum(piece.n_scored for piece in scored)
    cutoff = model.cutoff(np.concatenate([piece.tail for piece in scored]), n_scored)
    summary = {
        "cutoff": cutoff,
        "model": model.describe(),
        "stages": fitting.notes if fitting else {},
        "resumed": fitting.resumed if fitting else [],
    }
    checks = sight_checks([piece.tally for piece in scored], model.usual_gaps, n_scored)
    return Scores(plan, model, cutoff, summary, checks)


@step("score")
def write(scores: Scores) -> Draft:
    """Write the flags and the model, out of sight, and gather the report's evidence."""
    plan, model, folder = scores.plan, scores.model, scores.plan.folder
    report.warm_up()
    documents.write_model(model, folder.draft)
    work = _writing(scores)
    if plan.request.repair:
        work = replace(work, repairs=_repairs(plan, work))
    evidence, written = _pass(plan, work)
    _complete_folders(plan, written)
    documents.write_json(
        folder.draft / "causes.json", {"format": manifest.FORMAT, **evidence.causes.document()}
    )
    counts = {
        "rows": evidence.rows,
        "scored": evidence.scored,
        "unscored": evidence.rows - evidence.scored,
        "outliers": evidence.outliers,
        "outlier_rate": evidence.outliers / max(evidence.scored, 1),
    }
    summary = counts | scores.summary | evidence.digest(scores.cutoff)
    summary["reviews"] = plan.reviews.summary(work.accepted, plan.key, written.n_accepted)
    if plan.tonight:
        tonight = plan.tonight.after(written.seen)
        plan, summary = evolve(plan, tonight=tonight), summary | tonight.summary()
    return Draft(plan, model, scores.cutoff, evidence, summary, scores.checks)


def _pass(plan: Plan, work: Writing) -> tuple[report.Evidence, Written]:
    total = Written()

    def each_piece() -> Iterator[report.Evidence]:
        for evidence, written in plan.session.workers.each(work, plan.source.pieces, plan.counter("write")):
            total.add(written)
            yield evidence

    files_of = plan.source.files_of if plan.layout.names_files else None
    return report.merge(each_piece()).concluded(work.model, files_of), total


def _complete_folders(plan: Plan, written: Written) -> None:
    """Every file must be there, and every folder must have one: readers fail on an empty folder."""
    folder = plan.folder
    if unseen := written.files - folder.draft.files().keys():
        raise StorageError(f"{min(unseen)} was written for {folder.out}, but cannot be seen from here.")
    for output in written.schemas.keys() - {name.split("/")[0] for name in written.files}:
        with PartWriter(folder.draft, plan.layout.writer_options) as writer:
            writer.write(written.schemas[output].empty_table(), output, 0)


def _repairs(plan: Plan, work: Writing) -> Repairs:
    """A unit is known from a cause, and a cause only from all the flags: so those are seen once before."""
    evidence, _ = _pass(plan, replace(work, rehearsal=True))
    at_fault = [name for name in evidence.normal_rows.column_names if name in evidence.columns]
    return Repairs.learn(
        evidence.normal_rows.select(at_fault), evidence.causes.causes, plan.incidents, plan.source.keys
    )


def _writing(scores: Scores) -> Writing:
    plan, model = scores.plan, scores.model
    group_by = tuple(scores.summary["model"].get("group_by", ()))
    schema = plan.source.schema
    hashed = hashed_columns(schema, plan.key, model, plan.layout.columns)
    accepted = AcceptedRows.of(plan.reviews.reviews, schema, hashed)
    shown = plan.reading(*plan.layout.columns, *model.columns, *group_by, *accepted.columns)
    return Writing(
        columns=plan.reading(*shown, *(plan.tonight.sources if plan.tonight else ())),
        shown=shown,
        model=model,
        cutoff=scores.cutoff,
        layout=plan.layout,
        scratch=plan.folder.scratch,
        draft=plan.folder.draft,
        n_rows=plan.source.n_rows,
        key=plan.key,
        group_by=group_by,
        incidents=plan.incidents,
        watch=plan.tonight.watch if plan.tonight else None,
        accepted=accepted,
    )
