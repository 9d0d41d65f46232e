"""Step 4 of an update: creates the plan's components and returns the outputs."""
