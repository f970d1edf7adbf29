"""Models as two files: a JSON tree, and the arrays that it points to. Nothing in them is ever executed."""

import dataclasses
import hashlib
import io
import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from outlier_core.errors import InputError
from outlier_core.models import migration
from outlier_core.models.protocol import AnyModel
from outlier_core.models.schema import FORMAT, MODEL_TAGS, class_of, tag_of

_TREE, _ARRAYS = "model.json", "arrays.npz"


def dump_model(model: AnyModel) -> dict[str, bytes]:
    arrays: dict[str, Any] = {}
    tree = _pack(model, "model", arrays)
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    document = {"format": FORMAT, "sha256": _digest(tree, buffer.getvalue()), "model": tree}
    return {_TREE: json.dumps(document, allow_nan=False).encode(), _ARRAYS: buffer.getvalue()}


def load_model(read: Callable[[str], bytes]) -> Any:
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
        tree = document["model"]
        for earlier in range(document["format"], FORMAT):
            tree = migration.STEPS[earlier](tree)
        if tree["tag"] not in MODEL_TAGS:
            raise ValueError("they hold no model")
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            return _unpack(tree, arrays)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, FileNotFoundError) as error:
        raise InputError(
            f"The saved model is damaged: {_TREE} and {_ARRAYS} cannot be read ({error})."
        ) from None


def _digest(tree: Any, arrays: bytes) -> str:
    return hashlib.sha256(json.dumps(tree).encode() + arrays).hexdigest()


def _pack(value: Any, path: str, arrays: dict[str, np.ndarray]) -> Any:
    """An array is named by its path in the tree."""

    def each(items: Any, path: str) -> list[Any]:
        return [_pack(item, f"{path}.{place}", arrays) for place, item in enumerate(items)]

    match value:
        case np.generic():
            return _pack(value.item(), path, arrays)
        case float() if not np.isfinite(value):
            return {"float": repr(value)}
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray():
            arrays[path] = value
            return {"array": path}
        case pa.Array():
            return {"texts": value.to_pylist()}
        case list():
            return {"list": each(value, path)}
        case dict():
            return {"map": each(value.items(), path)}
        case tuple():
            return each(value, path)
    if not (tag := tag_of(type(value))):
        raise InputError(
            f"A model that holds a {type(value).__name__} cannot be saved. Use a learner's name."
        )
    names = [field.name for field in dataclasses.fields(value)]
    fields = {name: _pack(getattr(value, name), f"{path}.{name}", arrays) for name in names}
    return {"tag": tag, "fields": fields}


def _unpack(node: Any, arrays: Any) -> Any:
    match node:
        case list():
            return tuple(_unpack(item, arrays) for item in node)
        case {"float": text}:
            return float(text)
        case {"array": name}:
            return arrays[name]
        case {"texts": texts}:
            return pa.array(texts, pa.large_string())
        case {"list": items}:
            return list(_unpack(items, arrays))
        case {"map": pairs}:
            return dict(_unpack(pairs, arrays))
        case {"tag": tag, "fields": fields}:
            part = class_of(tag)
            # A default in the code must never stand in for a stored value: it may have changed since.
            if fields.keys() != {field.name for field in dataclasses.fields(part)}:
                raise ValueError(f"a {tag} has the wrong fields")
            return part(**{name: _unpack(value, arrays) for name, value in fields.items()})
    return node
