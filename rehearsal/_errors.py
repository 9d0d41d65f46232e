class RehearsalError(Exception):
    """The embedded cluster or one of its tools failed. The message says what to do."""
