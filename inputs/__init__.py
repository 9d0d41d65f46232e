"""Reads what people type: YAML, quantities and spelling. Collects the problems that it finds."""
