"""Which cell of a suspect row is the wrong one, and what it should hold."""
