"""Regression kernels, shared by the default method and the published ones."""
