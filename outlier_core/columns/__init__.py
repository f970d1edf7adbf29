"""From Arrow columns to numbers and level codes."""
