"""What good rows do: the target's scale, the local spread, the null distribution and the cut-off."""
