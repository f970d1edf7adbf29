"""What the run form, the Block and the command line share. Standard library only."""

from collections.abc import Mapping
from dataclasses import Field
from datetime import date
from types import UnionType
from typing import Any, get_args

DATE = "{date}"
_DATED = ("source", "out", "model")

BLOCK_HELP = "A saved Outlier Settings block, for the rarer options."


def plain_type(declared: Field) -> Any:
    """An option's type, with `float | None` as float."""
    return get_args(declared.type)[0] if isinstance(declared.type, UnionType) else declared.type


def is_dated(options: Mapping[str, Any]) -> bool:
    return any(DATE in str(options.get(name, "")) for name in _DATED)


def on_date(options: Mapping[str, Any], day: date) -> dict[str, Any]:
    """The options with `day` in place of {date} in each path. Other braces are part of the path."""
    return {
        name: str(value).replace(DATE, day.isoformat()) if name in _DATED else value
        for name, value in options.items()
    }
