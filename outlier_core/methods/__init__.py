"""Public pieces of the published methods, for repeating the papers' results by hand."""
