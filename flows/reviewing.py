"""The flow that accepts a run's findings."""

from typing import Annotated, Any

from prefect import flow, get_run_logger
from prefect.states import Completed
from pydantic import BeforeValidator, Field

from outlier_core.run.reviews.accept import accept
from outlier_core.run.reviews.request import ACCEPT_OPTIONS, Acceptance
from prefect_outliers.tasks.blocks import PATH
from prefect_outliers.tasks.states import failed
from prefect_outliers.tasks.wording import WAITING, review_outcome

_KEYS_ARE_STORED = " Prefect stores what is typed here: rows and from_file keep keys out of it."


def _field(name: str, more: str = "") -> Any:
    return Field(description=ACCEPT_OPTIONS[name].metadata["help"] + more)


def _listed(value: Any) -> str:
    """From Python, a number or a list of numbers."""
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _texts(keys: Any) -> list[str]:
    return [str(key) for key in keys] if isinstance(keys, list | tuple) else [str(keys)]


@flow(retries=0)
def accept_findings(
    out: Annotated[str, _field("out"), PATH],
    date: Annotated[str, _field("date"), BeforeValidator(str)] = "",
    incidents: Annotated[str, _field("incidents"), BeforeValidator(_listed)] = "",
    rows: Annotated[str, _field("rows"), BeforeValidator(_listed)] = "",
    keys: Annotated[list[str], _field("keys", _KEYS_ARE_STORED), BeforeValidator(_texts)] = [],  # noqa: B006
    from_file: Annotated[str, _field("from_file"), PATH] = "",
    note: Annotated[str, _field("note")] = "",
    undo: Annotated[str, _field("undo")] = "",
) -> Any:
    """Mark a run's flagged rows as true, or its incidents as the new normal. Then retry that run."""
    options = locals()
    try:
        review = accept(Acceptance(**options), lambda: get_run_logger().info(WAITING))
    except Exception as error:
        return failed(error)
    return Completed(message=review_outcome(review), data=review)
