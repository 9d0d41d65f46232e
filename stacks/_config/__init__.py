"""Step 1 of an update: reads stack config into frozen settings."""
