"""Shortens the start and the exit of a process that is ours alone."""

import atexit
import gc


def collect_garbage_rarely() -> None:
    """Most objects here are imported classes. By default Python walks them again and again."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
