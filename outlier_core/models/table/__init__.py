"""The model of many columns: relations between them, and blame for the cell that breaks some."""
