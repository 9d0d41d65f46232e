"""One description of each engine. Platforms, checks and the watch ask it, and name no engine."""
