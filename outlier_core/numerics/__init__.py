"""Regression kernels, robust scales, nulls and the cut-off: arrays in, arrays out."""
