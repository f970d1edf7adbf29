"""Write a run's files out of sight, and publish them together."""
