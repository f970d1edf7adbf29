"""Turn the command line's flat options into a flow run, now or on a schedule."""

import hashlib
from pathlib import Path
from typing import Any, cast
from zoneinfo import available_timezones

import prefect
from prefect import Flow, get_client
from prefect.client.schemas.schedules import CronSchedule
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from outlier_core.errors import InputError
from outlier_core.run.dates import DATE, PLACEHOLDER
from outlier_core.run.request import OPTIONS, build_request, history_source
from prefect_outliers.flows import server
from prefect_outliers.flows.console import Display
from prefect_outliers.flows.outliers import detect_outliers, score_outliers
from prefect_outliers.flows.reviewing import accept_findings
from prefect_outliers.flows.served_block import update_block
from prefect_outliers.tasks.blocks import OutlierSettings
from prefect_outliers.tasks.naming import table_name
from prefect_outliers.tasks.watching import WATCHER
from prefect_outliers.tasks.wording import slug

_PATHS = [name for name, declared in OPTIONS.items() if "path" in declared.metadata]


def run_flow(options: dict[str, Any], display: Display) -> None:
    """Run the flow in this process. The result, or the error with its own message, is left on `display`."""
    if "settings" in options and not server.is_configured():
        raise InputError("--settings names a block on a Prefect server, and none is configured.")
    WATCHER.set(display)
    with server.reached(display.say) as is_embedded:
        flow, parameters, settings = _split(options)
        state = flow(**parameters, settings=settings, return_state=True)
        if is_embedded:
            server.await_history(state.state_details.flow_run_id, display.steps_begun)
    if not (state.is_completed() or display.error):
        state.result()  # Prefect itself ended the run


def serve(options: dict[str, Any], cron: str, timezone: str, name: str) -> None:
    """Serve a scheduled deployment, and one that accepts its findings, until stopped."""
    if timezone not in available_timezones():
        raise InputError(f"There is no time zone {timezone!r}. Give a name such as Europe/Paris or UTC.")
    try:
        CronSchedule(cron=cron)
    except ValueError:
        raise InputError(f"{cron!r} is not a cron line. '0 2 * * *' is every night at 02:00.") from None
    server.require_server()

    options = {key: _absolute(value) if key in _PATHS else value for key, value in options.items()}
    if archive := history_source(options.get("history", "")):
        options["history"] = _absolute(archive)
    # The digest keeps two tables with the same target from taking over each other's deployment.
    digest = hashlib.sha256(options["out"].encode()).hexdigest()[:6]
    subject = (
        "score" if "model" in options else " ".join(options.get("target", [table_name(options["source"])]))
    )
    name = slug(name) or slug(f"{subject}-{digest}")
    flow, parameters, settings = _split(options)
    block = options.get("settings")
    has_rarer = bool(options.keys() & OutlierSettings.model_fields.keys())
    if has_rarer or not block:
        exists, edited = update_block(f"served-{name}", settings, has_rarer)
        block = f"served-{name}" if exists else None
        if edited:
            print(f"Keeping the edits to {', '.join(edited)} in the block {block}.", flush=True)
    if block:  # a reference, so that the run form shows it and edits to it apply
        with get_client(sync_client=True) as client:
            saved = client.read_block_document_by_name(block, settings.get_block_type_slug())
        parameters["settings"] = {"$ref": {"block_document_id": str(saved.id)}}
    any_night = PLACEHOLDER.sub(DATE, options["out"])  # whoever accepts a night gives that night's own date
    by_module: dict[str, Any] = {"name": name, "entrypoint_type": EntrypointType.MODULE_PATH}
    deployments: list[Any] = [
        flow.to_deployment(schedule=Cron(cron, timezone=timezone), parameters=parameters, **by_module),
        accept_findings.to_deployment(parameters={"out": any_night}, **by_module),
    ]
    prefect.serve(*deployments)


def _split(options: dict[str, Any]) -> tuple[Flow, dict[str, Any], OutlierSettings]:
    """The flow, its flat parameters, and a Block of the rest. Options override a saved Block."""
    parameters = dict(options)
    settings = _load(parameters.pop("settings")) if "settings" in options else OutlierSettings()
    rarer = {name: parameters.pop(name) for name in OutlierSettings.model_fields if name in options}
    if rarer:
        settings = OutlierSettings(**dict(settings) | rarer)
    build_request(settings.options() | parameters)  # refuse now what every run would refuse
    if len(targets := options.get("target", ())) == 1:
        parameters["target"] = targets[0]  # the run form then shows a plain field
    return score_outliers if "model" in options else detect_outliers, parameters, settings


def _load(name: str) -> OutlierSettings:
    try:
        return cast(OutlierSettings, OutlierSettings.load(name))
    except ValueError:
        raise InputError(f"The Prefect server has no valid Outlier Settings block named {name!r}.") from None


def _absolute(path: str) -> str:
    return path if not path or "://" in path else str(Path(path).expanduser().absolute())
