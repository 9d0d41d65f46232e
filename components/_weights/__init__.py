"""Fetching checkpoints into the cache, and naming the view of them that pods mount."""
