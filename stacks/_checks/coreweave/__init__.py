"""The checks of a stack on CoreWeave."""
