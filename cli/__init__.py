"""The `kimi-serving` command, a thin layer."""
