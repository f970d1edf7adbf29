"""Models as two files: a JSON tree, and the arrays that it points to. Nothing in them is ever executed."""

import dataclasses
import hashlib
import io
import json
import pkgutil
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from outlier_core.errors import InputError
from outlier_core.models.column import Model

FORMAT = 1
_TREE, _ARRAYS = "model.json", "arrays.npz"
_PACKAGE = "outlier_core."


def dump_model(model: Model) -> dict[str, bytes]:
    arrays: list[np.ndarray] = []
    tree = _pack(model, arrays)
    buffer = io.BytesIO()
    np.savez_compressed(buffer, *arrays, allow_pickle=False)
    document = {"format": FORMAT, "sha256": _digest(tree, buffer.getvalue()), "model": tree}
    return {_TREE: json.dumps(document, allow_nan=False).encode(), _ARRAYS: buffer.getvalue()}


def load_model(read: Callable[[str], bytes]) -> Model:
    """`read` gives the content of one of the model's files."""
    try:
        document = json.loads(read(_TREE))
        if document["format"] > FORMAT:
            raise InputError(
                f"The saved model ({_TREE}) has format {document['format']}, from a newer prefect-outliers; "
                f"this one reads up to format {FORMAT}. Upgrade it."
            )
        content = read(_ARRAYS)
        if document["sha256"] != _digest(document["model"], content):
            raise ValueError("their checksum is wrong")
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            model = _unpack(document["model"], arrays)
        if not isinstance(model, Model):
            raise ValueError("they hold no model")
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, ImportError, FileNotFoundError) as error:
        raise InputError(
            f"The saved model is damaged: {_TREE} and {_ARRAYS} cannot be read ({error})."
        ) from None
    return model


def _digest(tree: Any, arrays: bytes) -> str:
    return hashlib.sha256(json.dumps(tree).encode() + arrays).hexdigest()


def _pack(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": f"arr_{len(arrays) - 1}"}
    if isinstance(value, pa.Array):
        return {"texts": value.to_pylist()}
    if isinstance(value, list):
        return [_pack(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _pack(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": _pack([list(pair) for pair in value.items()], arrays)}
    home = type(value).__module__
    if not (dataclasses.is_dataclass(value) and home.startswith(_PACKAGE)):
        raise InputError(
            f"A model that holds a {type(value).__name__} cannot be saved. Use a learner's name."
        )
    fields = {field.name: _pack(getattr(value, field.name), arrays) for field in dataclasses.fields(value)}
    return {"part": f"{home.removeprefix(_PACKAGE)}:{type(value).__name__}", "fields": fields}


def _unpack(node: Any, arrays: Any) -> Any:
    match node:
        case list():
            return [_unpack(item, arrays) for item in node]
        case {"float": text}:
            return float(text)
        case {"array": name}:
            return arrays[name]
        case {"texts": texts}:
            return pa.array(texts, pa.large_string())
        case {"tuple": items}:
            return tuple(_unpack(items, arrays))
        case {"dict": pairs}:
            return dict(_unpack(pairs, arrays))
        case {"part": name, "fields": fields}:
            part = pkgutil.resolve_name(_PACKAGE + name)
            if not (
                isinstance(part, type)
                and dataclasses.is_dataclass(part)
                and part.__module__.startswith(_PACKAGE)
            ):
                raise ValueError(f"{name} is no part of a model")
            return part(**{key: _unpack(value, arrays) for key, value in fields.items()})
    return node
