"""Turns a refusal into a failed update."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import pulumi

from ..inputs._outputs import MUST_BE_KNOWN, is_unknown
from ..inputs._problems import Refused


@contextlib.contextmanager
def refusing() -> Iterator[None]:
    """Fails the update with the problems, and no traceback."""
    try:
        yield
    except Refused as refusal:
        problems = Refused(
            replace(problem, message=MUST_BE_KNOWN) if is_unknown(problem.message) else problem
            for problem in refusal.problems
        )
        raise pulumi.RunError(f"Refused, and nothing was changed.\n{problems}") from None
