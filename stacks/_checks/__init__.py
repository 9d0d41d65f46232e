"""Step 3 of an update: finds problems, and the cost of the change. Checks only read."""
