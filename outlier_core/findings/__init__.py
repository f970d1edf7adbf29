"""What a run makes of its flags: blame, incidents, causes, reviews and repairs."""
