"""The terminal side of `kimi-serving bench`."""
