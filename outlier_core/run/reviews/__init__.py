"""Accept the findings of an output folder, and bring the reviews to later runs."""
