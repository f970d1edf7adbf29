"""The step of a dated run that sets its night beside the earlier ones."""

from attrs import evolve

from outlier_core.findings.nights import compare_night
from outlier_core.models.pipeline import settle
from outlier_core.run.dates import is_dated
from outlier_core.run.history.archives import Archive, DatedFiles, DatedPaths, GrowingTable
from outlier_core.run.history.days import Calendar
from outlier_core.run.history.earlier import gather
from outlier_core.run.history.feed import Feed
from outlier_core.run.history.reading import read_night
from outlier_core.run.history.tonight import Tonight
from outlier_core.run.steps.references import Plan, step
from outlier_core.settings import Settings
from outlier_core.sources.listing import Pattern
from outlier_core.sources.source import open_source


@step("plan")
def compare_nights(plan: Plan) -> Plan:
    """Compare the night with those before it: find its incidents, and the earlier rows to learn from."""
    return compared(plan)


def compared(plan: Plan) -> Plan:
    """A flow that leaves the step out still gets its history, from the step that follows."""
    if plan.tonight or not plan.request.n_nights:
        return plan
    feed, settings = Feed.of(plan.request), _settings(plan)
    earlier = gather(feed, _archive(plan, feed))
    if plan.calendar and plan.calendar.undated:
        earlier.notes.append(
            f"At least {plan.calendar.undated:,} rows have no date, and are part of no night."
        )
    night = read_night(plan.source, feed.night, plan.session.workers, plan.counter("compare_nights"))
    nights = [earlier.nights[date] for date in sorted(earlier.nights)]
    comparison = compare_night(night, nights, settings, plan.reviews.incidents)
    if plan.lacking and plan.request.settings and not plan.lacking.is_explained(comparison.incidents, nights):
        settle(plan.request.settings, plan.source.schema)  # which refuses them
    tonight = Tonight(comparison, earlier, (*settings.exclude, *plan.key))
    if plan.cache:
        plan.cache.depend_on(repr((tonight.identity, plan.reviews.incidents)))
    return evolve(plan, tonight=tonight)


def _settings(plan: Plan) -> Settings:
    if plan.draw:
        return plan.lacking.to_compare(plan.draw.settings) if plan.lacking else plan.draw.settings
    assert plan.saved
    return Settings(plan.saved.targets, key=plan.key)


def _archive(plan: Plan, feed: Feed) -> Archive:
    request, workers = plan.request, plan.session.workers
    if not request.history_source:
        return GrowingTable(plan.calendar) if plan.calendar else DatedPaths(feed.archive, workers)
    if is_dated(request.history_source):
        return DatedPaths(feed.archive, workers)
    pattern = Pattern.parse(request.history_source)
    if request.date_column:
        return GrowingTable(
            Calendar.of(open_source(pattern), request.date_column, feed.night, feed.n_nights + 1)
        )
    return DatedFiles(pattern, workers)
