"""The nights before a run's own: where they are, how they are read, and what an output keeps of them."""
