"""Measuring a deployed stack, and setting the figures beside the published ones."""
