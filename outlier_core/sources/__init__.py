"""Find a table's Parquet files, and read them as one table in bounded batches."""
