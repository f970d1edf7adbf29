"""What each numeric column should hold, by light models of the earlier nights."""
