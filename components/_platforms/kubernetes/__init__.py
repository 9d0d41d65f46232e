"""The small model on ollama, in a plain Deployment."""
