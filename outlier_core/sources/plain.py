"""Arrow cannot pick rows of a string view, nor join small dictionaries. These are the types it can."""

import pyarrow as pa
from pyarrow import types


def plain_type(kind: pa.DataType) -> pa.DataType:
    if types.is_string_view(kind):
        return pa.large_string()
    if types.is_binary_view(kind):
        return pa.large_binary()
    if types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), plain_type(kind.value_type), kind.ordered)
    if types.is_struct(kind):
        return pa.struct(map(_plain_field, kind))
    if types.is_map(kind):
        return pa.map_(_plain_field(kind.key_field), _plain_field(kind.item_field), kind.keys_sorted)
    if types.is_list(kind):
        return pa.list_(_plain_field(kind.value_field))
    if types.is_large_list(kind):
        return pa.large_list(_plain_field(kind.value_field))
    if types.is_fixed_size_list(kind):
        return pa.list_(_plain_field(kind.value_field), kind.list_size)
    return kind


def _plain_field(field: pa.Field) -> pa.Field:
    return field.with_type(plain_type(field.type))


def plain_schema(schema: pa.Schema) -> pa.Schema:
    return pa.schema(map(_plain_field, schema), schema.metadata)


def plain_table(table: pa.Table) -> pa.Table:
    schema = plain_schema(table.schema)
    return table if schema == table.schema else table.cast(schema)


def filter_rows(table: pa.Table, mask: pa.ChunkedArray) -> pa.Table:
    """`table.filter`, for every type."""
    rows = plain_table(table).filter(mask)
    return rows if rows.schema == table.schema else rows.cast(table.schema)
