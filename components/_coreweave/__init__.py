"""Pulumi state stores this path to CoreWeave's providers. The rest is in _platforms/coreweave."""
