"""What the run form, the Block and the command line share. Standard library only."""

from dataclasses import Field
from types import UnionType
from typing import Any, get_args

BLOCK_HELP = "A saved Outlier Settings block, for the rarer options."


def plain_type(declared: Field) -> Any:
    """An option's type, with `float | None` as float."""
    return get_args(declared.type)[0] if isinstance(declared.type, UnionType) else declared.type
