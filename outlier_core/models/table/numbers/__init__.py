"""The relations of a numeric column: the search for their terms, their fit, and their noise."""
