"""One schema for parts that differ, reached only by widening that loses nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
from pyarrow import types

from outlier_core.errors import InputError
from outlier_core.sources.footers import Part, holds_only_nulls
from outlier_core.sources.metadata import after_widening
from outlier_core.sources.names import spellings
from outlier_core.sources.partitions import keys_of
from outlier_core.sources.plain import plain_type


class _NoCommonTypeError(Exception):
    pass


def with_common_names(parts: Sequence[Part]) -> list[Part]:
    """A column whose name differs between parts by letter case or spaces takes its first spelling."""
    known: dict[str, None] = {}
    renames: dict[tuple[str, ...], dict[str, str]] = {}
    for names in dict.fromkeys(tuple(part.schema.names) for part in parts):
        renames[names] = {own: first for first, own in spellings(list(known), names).items() if own != first}
        known |= dict.fromkeys(renames[names].get(name, name) for name in names)
    return [part.renamed(renames[tuple(part.schema.names)]) for part in parts]


def merge_schemas(parts: Sequence[Part]) -> pa.Schema:
    """Columns in order of first appearance, then the Hive keys that no file has as a column."""
    alike: dict[bytes, list[Part]] = {}
    for part in parts:
        alike.setdefault(part.schema.remove_metadata().serialize().to_pybytes(), []).append(part)
    versions: dict[str, list[tuple[pa.Field, list[Part]]]] = {}
    for group in alike.values():
        _refuse_repeated_names(group[0])
        for field in group[0].schema:
            versions.setdefault(field.name, []).append((field, group))

    fields = {}
    for name, seen in versions.items():
        nullable = len(seen) < len(alike) or any(field.nullable for field, _ in seen)
        fields[name] = seen[0][0].with_type(_column_type(name, seen)).with_nullable(nullable)
    for partition in dict.fromkeys(part.file.partition for part in parts):
        for key in keys_of(partition):
            if key not in fields or types.is_null(fields[key].type):
                fields[key] = pa.field(key, pa.string())
    first = parts[0].schema
    widened = {field.name for field in first if field.type != fields[field.name].type}
    return pa.schema(fields.values(), after_widening(first, widened))


def _refuse_repeated_names(part: Part) -> None:
    name, count = next(iter(Counter(part.schema.names).most_common(1)), ("", 0))
    if count > 1:
        raise InputError(f"{part.file} has {count} columns named {name!r}. Give each its own name.")


def _column_type(name: str, seen: list[tuple[pa.Field, list[Part]]]) -> pa.DataType:
    if any(field.type != seen[0][0].type for field, _ in seen):
        # A writer that saw no value had to guess the type, so that part has no say.
        seen = [each for each in seen if not all(holds_only_nulls(part, name) for part in each[1])] or seen[
            :1
        ]
    merged = seen[0][0].type
    for position, (field, parts) in enumerate(seen):
        try:
            merged = _widen(merged, field.type)
        except _NoCommonTypeError:
            if all(part.file.converted for _, group in seen for part in group):  # CSV, which was all text
                return pa.string()
            other, others = next(each for each in reversed(seen[:position]) if each[0].type != field.type)
            raise InputError(
                f"Column {name!r} is {other.type} in {others[0].file} but {field.type} in {parts[0].file}, "
                "and no type holds both without loss. Write it with one type."
            ) from None
    return merged


def _widen(a: pa.DataType, b: pa.DataType) -> pa.DataType:
    """Where only some values fit (a 64-bit integer in a float), the checked cast at reading decides."""
    if a == b or types.is_null(b):
        return a
    if types.is_null(a):
        return b
    a, b = plain_type(a), plain_type(b)
    if a == b:
        return a
    if types.is_dictionary(a) or types.is_dictionary(b):
        return _widen(*(each.value_type if types.is_dictionary(each) else each for each in (a, b)))
    if types.is_struct(a) and types.is_struct(b):
        members = {field.name: field.type for field in a}
        for field in b:
            members[field.name] = _widen(members.get(field.name, field.type), field.type)
        return pa.struct(members)
    if types.is_map(a) and types.is_map(b):
        return pa.map_(_widen(a.key_type, b.key_type), _widen(a.item_type, b.item_type))
    if _is_list(a) and _is_list(b):
        make = pa.large_list if types.is_large_list(a) or types.is_large_list(b) else pa.list_
        return make(_widen(a.value_type, b.value_type))
    if types.is_timestamp(a) and types.is_timestamp(b) and a.tz and b.tz and a.tz != b.tz:
        a, b = pa.timestamp(a.unit, "UTC"), pa.timestamp(b.unit, "UTC")
    if types.is_decimal(a) or types.is_decimal(b):
        a, b = _as_decimal(a), _as_decimal(b)
    if _is_text(a) != _is_text(b):
        raise _NoCommonTypeError
    try:
        schemas = [pa.schema({"column": each}) for each in (a, b)]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        raise _NoCommonTypeError from None


def _as_decimal(kind: pa.DataType) -> pa.DataType:
    if types.is_integer(kind):
        return pa.decimal128(len(str(2**kind.bit_width)), 0)
    if not types.is_decimal(kind):
        raise _NoCommonTypeError
    return kind


def _is_list(kind: pa.DataType) -> bool:
    return types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)


def _is_text(kind: pa.DataType) -> bool:
    return types.is_string(kind) or types.is_large_string(kind)
