"""The floor for any tool that rewrites a table: read it and write it back, row group by row group."""

import sys
from pathlib import Path

import pyarrow.parquet as pq

source, out = map(Path, sys.argv[1:])
out.mkdir()
for path in sorted(source.iterdir()):
    file = pq.ParquetFile(path)
    with pq.ParquetWriter(out / path.name, file.schema_arrow, use_dictionary=False) as writer:
        for group in range(file.num_row_groups):
            writer.write_table(file.read_row_group(group))
