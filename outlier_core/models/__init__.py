"""Fitted models: how a table becomes one, how it scores rows, and how it is stored."""
