"""The nights as arrays, the parts that they divide into, and the test of a figure for a step."""
