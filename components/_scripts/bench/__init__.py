"""Running AIPerf, and reading what it measured."""
