"""Columns of documents and comments, which would fill a sample's memory only to be found unusable."""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from outlier_core.sources.footers import Part, RowGroup
from outlier_core.sources.plain import plain_table
from outlier_core.sources.source import Source
from outlier_core.sources.widths import longest_values

_TEXT = (pa.string(), pa.large_string(), pa.string_view())
_SAMPLE_BYTES = 32 << 20  # a column's share of a sample
_FREE_TEXT = 200  # the mean length in bytes above which text is no category
_PROBED_GROUPS = 16


def long_text(source: Source, names: Sequence[str], n_sampled: int) -> list[str]:
    """Footers and dictionaries clear most columns. The others are measured, in every row."""
    longest = max(_FREE_TEXT, _SAMPLE_BYTES / n_sampled)
    names = [name for name in names if source.schema.field(name).type in _TEXT]
    if not names:
        return []
    groups = [(part, group) for part in source.parts for group in part.row_groups if group.n_rows]
    heaviest = max(groups, key=lambda pair: pair[1].n_bytes / pair[1].n_rows)
    probed = [heaviest, *groups[:: len(groups) // _PROBED_GROUPS + 1]]
    suspects = {name for part, group in probed for name in _could_be_long(part, group, names, longest)}
    if not suspects:
        return []
    totals: Counter[str] = Counter()
    for batch in (batch for piece in source.pieces for batch in piece.batches(sorted(suspects))):
        table = plain_table(batch.table)
        totals.update({name: pc.sum(pc.binary_length(table[name])).as_py() or 0 for name in suspects})
        if min(totals.values()) > longest * source.n_rows:
            break
    return [name for name in names if totals[name] > longest * source.n_rows]


def _could_be_long(part: Part, group: RowGroup, names: Sequence[str], longest: float) -> list[str]:
    if group.n_bytes <= longest:
        return []
    stored = {part.file.stored_names.get(name, name): name for name in names}
    with part.file.open() as parquet:
        footer = parquet.metadata
    rows = footer.row_group(group.number)
    chunks = {
        c.path_in_schema: c for c in map(rows.column, range(rows.num_columns)) if c.path_in_schema in stored
    }
    sizes = {path: chunk.total_uncompressed_size for path, chunk in chunks.items()}
    repeated = [path for path, chunk in chunks.items() if chunk.has_dictionary_page and sizes[path] > longest]
    widths = longest_values(part.file, footer, group.number, repeated)
    return [
        stored[path] for path, size in sizes.items() if size / rows.num_rows + widths.get(path, 0) > longest
    ]
