"""The smoke test."""
