"""The small files of a run: its model and its JSON."""

import json
import math
from contextlib import suppress
from typing import Any

from outlier_core.errors import InputError, MissingDataError
from outlier_core.models.protocol import AnyModel
from outlier_core.models.storage import dump_model, load_model
from outlier_core.run.outputs.folder import await_publishing
from outlier_core.sources.location import Location

_READS = 4  # a model that is damaged or missing this often was not just caught between two runs


def write_model(model: AnyModel, run: Location) -> None:
    for name, content in dump_model(model).items():
        (run / "model" / name).write(content)


def read_model(place: Location) -> AnyModel:
    """From an earlier run's folder, or from the model/ of one. Another run may be replacing it."""
    run = place.parent if place.last == "model" else place
    for _ in range(_READS - 1):
        with suppress(InputError, FileNotFoundError):
            return _read_model(place)
        await_publishing(run)
    return _read_model(place)


def _read_model(place: Location) -> AnyModel:
    folder = place / "model" if (place / "model").is_folder() else place
    if not folder.is_folder() or not any(name.startswith(("model", "arrays")) for name in folder.entries()):
        raise MissingDataError(
            f"There is no saved model in {place}. Give the output folder of an earlier run."
        )
    try:
        return load_model(lambda name: (folder / name).read())
    except InputError as error:
        raise InputError(f"Cannot use {folder}. {error}") from None


def strict(value: Any) -> Any:
    """As standard JSON can hold it: with lists for tuples, and null for what is not finite."""
    if isinstance(value, dict):
        return {key: strict(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [strict(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_json(file: Location, document: dict[str, Any]) -> None:
    file.write(json.dumps(strict(document), indent=1).encode() + b"\n")
