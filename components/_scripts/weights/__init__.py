"""Fetching, verifying and keeping checkpoints on the cache volume."""
