"""Provides the `kimi-serving` command. The work is done in the folders that it imports."""
