"""The four stages of the default method."""
