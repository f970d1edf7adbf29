"""Rows that differ from the rest for a reason that the other columns give."""
