"""The Job that asks the endpoint a real question."""
