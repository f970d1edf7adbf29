"""What other tools noted in a file about its columns, kept true as the columns change."""

import json
from collections.abc import Collection, Mapping
from typing import Any

import pyarrow as pa

# Each is a second copy of the column list, and its reader would trust it and hide the flag columns.
_FOREIGN_SCHEMAS = (
    b"arrow:schema",
    b"org.apache.spark.sql.parquet.row.metadata",
    b"parquet.avro.schema",
    b"avro.schema",
)


def stored_index(schema: pa.Schema) -> list[str]:
    """The columns in which pandas stored a DataFrame's index."""
    index = _pandas_notes(schema).get("index_columns", [])
    return [name for name in index if isinstance(name, str) and name in schema.names]


def after_widening(schema: pa.Schema, widened: Collection[str]) -> dict[bytes, bytes]:
    """pandas would otherwise cast a widened column back to the first part's type."""
    notes = _pandas_notes(schema)
    for column in notes.get("columns", []):
        if column.get("field_name") in widened:
            column.update(pandas_type="object", numpy_type="object", metadata=None)
    return _with_notes(schema, notes)


def after_renaming(schema: pa.Schema, renamed: Mapping[str, str]) -> dict[bytes, bytes]:
    notes = _pandas_notes(schema)
    if not notes:
        return _with_notes(schema, notes)
    for column in notes.get("columns", []):
        if new := renamed.get(column.get("field_name")):
            column.update(name=new, field_name=new)
    index = notes.get("index_columns", [])
    notes["index_columns"] = [renamed.get(each, each) if isinstance(each, str) else each for each in index]
    # Labels that were numbers or tuples would be parsed back, and the flag columns' names do not parse.
    notes["column_indexes"] = [
        level for level in notes.get("column_indexes", [])[:1] if level.get("pandas_type") == "unicode"
    ]
    return _with_notes(schema, notes)


def _pandas_notes(schema: pa.Schema) -> dict[str, Any]:
    try:
        return dict(schema.pandas_metadata or {})
    except (ValueError, TypeError):
        return {}


def _with_notes(schema: pa.Schema, notes: dict[str, Any]) -> dict[bytes, bytes]:
    metadata = {key: value for key, value in (schema.metadata or {}).items() if key not in _FOREIGN_SCHEMAS}
    return metadata | {b"pandas": json.dumps(notes).encode()} if notes else metadata
