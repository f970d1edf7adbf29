"""What the key=value folders of a file say about its rows."""

import re
from collections.abc import Mapping
from urllib.parse import quote, unquote

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

_NOT_UTF8 = re.compile("[\udc80-\udcff]")


def partition_of(name: str) -> str:
    """The key=value folders of a relative path, spelled as they are there."""
    folders = "/".join(step for step in name.split("/")[:-1] if "=" in step[1:])
    return _NOT_UTF8.sub(lambda byte: quote(byte[0], errors="surrogateescape"), folders)


def keys_of(partition: str) -> dict[str, str | None]:
    """Keys stay text: as numbers, 007 and 7 would be one."""
    pairs = (step.split("=", 1) for step in partition.split("/") if step)
    return {_unescaped(key): None if value == HIVE_NULL else _unescaped(value) for key, value in pairs}


def partition_with(keys: Mapping[str, str | None]) -> str:
    steps = ((key, HIVE_NULL if value is None else value) for key, value in keys.items())
    return "/".join(f"{quote(key, safe='')}={quote(value, safe='')}" for key, value in steps)


def _unescaped(text: str) -> str:
    return unquote(text, errors="backslashreplace")
