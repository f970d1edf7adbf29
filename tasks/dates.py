"""The date that {date} stands for in a flow run."""

from datetime import date
from uuid import UUID
from zoneinfo import ZoneInfo

from prefect import get_client, runtime


def scheduled_date() -> date:
    """The day for which the run was scheduled, in its schedule's zone; never the day on which it starts.

    A backfill has no schedule of its own, and takes the zone of its deployment's first. A subflow takes the
    date of the flow that called it. With no schedule at all, the zone is UTC.
    """
    with get_client(sync_client=True) as client:
        run = client.read_flow_run(UUID(runtime.flow_run.root_flow_run_id))
        schedules = client.read_deployment_schedules(run.deployment_id) if run.deployment_id else []
    own = [entry for entry in schedules if run.created_by and entry.id == run.created_by.id]
    zones = [getattr(entry.schedule, "timezone", None) for entry in own or schedules]
    assert run.expected_start_time is not None  # the server sets it with the run's first state
    return run.expected_start_time.astimezone(ZoneInfo(next(filter(None, zones), "UTC"))).date()
