"""Find a table's Parquet, Delta or CSV files, and read them as one table in bounded batches."""
