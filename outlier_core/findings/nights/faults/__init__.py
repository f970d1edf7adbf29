"""From signals to incidents: the column at fault, the part that it holds, and the kind."""
