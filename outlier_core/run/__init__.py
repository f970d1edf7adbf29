"""The steps of a run, from a source to a published folder."""
