"""From written flags to a published folder."""

from dataclasses import asdict
from importlib.metadata import version

from attrs import evolve

from outlier_core import validation
from outlier_core.report import facts, render
from outlier_core.run.history.feed import Feed
from outlier_core.run.outputs import documents, manifest, read_back
from outlier_core.run.outputs.folder import SUMMARY
from outlier_core.run.request import Notes, Request, Result
from outlier_core.run.retries import retrying
from outlier_core.run.steps.references import Draft, step
from outlier_core.sources.listing import Pattern
from outlier_core.sources.location import Location


@step("write")
def validate(draft: Draft) -> Draft:
    """Run the checks. A failure withholds clean/, and is recorded in the summary, not raised."""
    evidence, checks, folder = draft.evidence, draft.plan.request.checks, draft.plan.folder.draft
    counts = validation.Counts(evidence.rows, evidence.scored, evidence.outliers)
    subject = validation.Subject(str(draft.plan.source.pattern), str(draft.plan.folder.out), draft.plan.key)
    tonight = draft.plan.tonight
    found = [*draft.checks, *validation.incident_checks(draft.plan.incidents)]
    result = validation.validate(
        checks, counts, read_back.batches(Pattern(folder / "flags", ())), found, subject
    )
    documents.write_json(folder / "validation.json", {"format": manifest.FORMAT, **result.document})
    if tonight:
        tonight.write(folder, result.success)
    verdict = "passed" if result.success else "failed"
    if verdict == "failed" and checks.on_failure == "warn":
        verdict = "warned"
    withheld = ["clean"] if verdict == "failed" and draft.plan.request.split else []
    for name in withheld:
        (folder / name).remove()
    summary = {"verdict": verdict, "withheld": withheld, **draft.summary, "validation": result.summary()}
    return evolve(draft, step="validate", summary=summary)


@step("validate")
def report(draft: Draft) -> Draft:
    """Write report.html."""
    request = draft.plan.request
    page = render(
        draft.evidence,
        draft.model,
        source=str(draft.plan.source.pattern),
        cutoff=draft.cutoff,
        validation=draft.summary["validation"],
        columns=draft.plan.source.schema.names,
        notes=facts.notes(draft.summary, draft.plan.source.retyped),
        night=Feed.of(request).night if request.is_dated else None,
        comparison=draft.comparison,
        model_source=_model_source(request),
    )
    (draft.plan.folder.draft / "report.html").write(page.encode())
    return evolve(draft, step="report")


@step("report", "validate")
def publish(draft: Draft) -> Result:
    """Write summary.json, and put the draft in the output's place."""
    folder = draft.plan.folder
    draft.plan.source.refuse_if_changed()
    summary = documents.strict(_summary(draft))
    documents.write_json(folder.draft / SUMMARY, summary)
    # Tried again by itself: once the draft is partly moved, the lines above would see only the rest.
    retrying(f"publish {folder.out}", folder.publish)
    return Result(summary, draft.evidence, draft.model, draft.comparison)


def _summary(draft: Draft) -> Notes:
    plan = draft.plan
    request, source = plan.request, plan.source
    asked = request.settings if plan.lacking else plan.draw and plan.draw.settings
    settings = asdict(asked) if asked else {"model": _model_source(request), "key": plan.key}
    if asked and len(asked.target) == 1:
        settings["target"] = asked.only_target
    return {
        "format": manifest.FORMAT,
        "version": version("prefect-outliers"),
        "command": "detect" if request.settings else "score",
        "source": str(source.pattern),
        "out": str(plan.folder.out),
        **({"date": request.date} if request.is_dated else {}),
        **draft.summary,
        "settings": settings
        | {"keep": request.keep, "split": request.split, "repair": request.repair, **asdict(request.checks)},
        "input": {
            "fingerprint": source.fingerprint,
            "files": len(source.stamps),
            "bytes": sum(stamp.size for stamp in source.stamps.values()),
            "skipped": source.skipped[:100],
            "renamed": plan.layout.renamed,
            "retyped": source.retyped,
        },
        "timings": plan.session.timings,
        "outputs": sorted({*plan.folder.draft.entries(), SUMMARY}),
    }


def _model_source(request: Request) -> str:
    return str(Location.parse(request.filled(request.model))) if request.model else ""
