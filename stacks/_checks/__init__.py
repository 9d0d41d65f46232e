"""What is checked before anything changes. Checks only read."""
