"""The first step: refuse what can be refused before any work, and claim the output."""

from contextlib import ExitStack
from functools import cache, partial

from attrs import evolve

from outlier_core import validation
from outlier_core.columns.values import kind_of
from outlier_core.errors import InputError, MissingDataError
from outlier_core.findings.nights import Lacking
from outlier_core.models.protocol import AnyModel
from outlier_core.models.scope import THE_KEY
from outlier_core.run.cache import Cache
from outlier_core.run.dates import is_dated
from outlier_core.run.history.days import Calendar
from outlier_core.run.history.feed import Feed
from outlier_core.run.outputs import documents, replacing
from outlier_core.run.outputs.folder import OutputFolder
from outlier_core.run.outputs.layout import Layout
from outlier_core.run.request import Progress, Request, StepHook
from outlier_core.run.retries import StorageError, retrying
from outlier_core.run.reviews.standing import Standing
from outlier_core.run.sampling import Draw
from outlier_core.run.session import Session
from outlier_core.run.steps.references import Plan
from outlier_core.settings import Settings
from outlier_core.sources.listing import Pattern
from outlier_core.sources.location import Location
from outlier_core.sources.names import resolve_all
from outlier_core.sources.source import Source, open_source


def plan(request: Request, hook: StepHook | None = None, progress: Progress | None = None) -> Plan:
    """Use the result in a `with` statement. Every step of the run is done through `hook`."""
    request = request.on()
    with ExitStack() as on_failure:
        session = on_failure.enter_context(Session(request.dask, hook, progress))

        @cache  # a second try must not wait for the first one's lock
        def folder() -> OutputFolder:
            opened = OutputFolder(Location.parse(request.filled(request.out)))
            session.callback(opened.release)
            return opened

        attempt = partial(retrying, "finish the plan step", lambda: _plan(request, session, folder()))
        planned = session.do("plan", attempt)
        on_failure.pop_all()
    return planned


def _plan(request: Request, session: Session, folder: OutputFolder) -> Plan:
    pattern, workers = Pattern.parse(request.filled(request.source)), session.workers
    folder.refuse_overlap(pattern, [])
    workers.check(pattern.base)
    source = open_source(pattern, workers.spread)
    folder.refuse_overlap(pattern, list(source.stamps))
    calendar = None
    if request.date_column:
        source, calendar = _one_day(source, request)
    key = request.settings.key if request.settings else request.key
    keep = (*request.keep, *resolve_all(key, source.schema.names)) if request.keep else ()
    layout = Layout.of(source, keep, request.split, request.repair)
    planned = Plan(request, session, source, layout, folder, calendar=calendar)
    planned = _to_fit(planned, request.settings) if request.settings else _to_score(planned)
    validation.preflight(request.checks, source.n_rows)
    if not folder.claim(lambda: session.progress("wait", 0, 0)):
        raise StorageError(f"Another run has been writing {folder.out} for over an hour.")
    if replacing.names_a_night(request.out) and not request.replace:
        fingerprint = source.fingerprint if _has_moved_on(request) else None
        replacing.refuse_another_runs(folder.out, str(pattern), _targets(planned), fingerprint)
    workers.check(folder.draft if folder.out.is_local else folder.out)  # a store has no empty folders
    return evolve(planned, reviews=Standing.read(request, folder.out))


def _to_fit(planned: Plan, settings: Settings) -> Plan:
    source = planned.source
    lacking = Lacking.of(settings, source.schema) if planned.request.n_nights else None
    draw = Draw.of(source, lacking.settings if lacking else settings)
    finished = Cache(source, draw.settings)
    planned.session.push(partial(_forget_unless_interrupted, finished))
    return evolve(planned, draw=draw, cache=finished, lacking=lacking, key=draw.settings.key)


def _to_score(planned: Plan) -> Plan:
    request, source = planned.request, planned.source
    saved = documents.read_model(Location.parse(request.filled(request.model)))
    saved.check(source.schema)
    return evolve(planned, saved=saved, key=_key(request.key or _fitted_key(saved, source), source))


def _one_day(table: Source, request: Request) -> tuple[Source, Calendar]:
    night = Feed.of(request).night
    calendar = Calendar.of(table, request.date_column, night, request.n_nights + 1)
    if night not in calendar.counts:
        latest = f" The latest before it is {max(calendar.counts)}." if calendar.counts else ""
        raise MissingDataError(f"{table.pattern} has no rows with {night} in {calendar.column!r}.{latest}")
    return calendar.rows_of([night]), calendar


def _has_moved_on(request: Request) -> bool:
    """Whether the source is overwritten each night, and a later night than this one has been checked."""
    if is_dated(request.source) or request.date_column:
        return False
    feed = Feed.of(request)
    return any(night > feed.night for night in feed.out.nights())


def _targets(planned: Plan) -> tuple[str, ...] | None:
    return planned.draw.settings.target if planned.draw and not planned.lacking else None


def _fitted_key(saved: AnyModel, source: Source) -> tuple[str, ...]:
    """The key of the run that fitted the model, if the new rows have it."""
    key = tuple(name for name, why in saved.describe()["left_out"].items() if why == THE_KEY)
    return key if set(key) <= set(source.schema.names) else ()


def _key(names: tuple[str, ...], source: Source) -> tuple[str, ...]:
    key = resolve_all(names, source.schema.names)
    for name in key:
        if kind_of(source.schema.field(name).type) == "other":
            raise InputError(f"Column {name!r} cannot be a key: it is {source.schema.field(name).type}.")
    return key


def _forget_unless_interrupted(finished: Cache, kind: type[BaseException] | None, *_: object) -> None:
    if kind is None or issubclass(kind, InputError):
        finished.forget()
