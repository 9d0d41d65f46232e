"""The declaration of a check. It stands here so that a platform can declare its own."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from ...inputs._problems import Problem

Needs = Literal["config", "pods", "connection", "cluster", "api", "bucket", "update"]


@dataclass(frozen=True)
class Check:
    name: str
    """What `checks.skip` calls it."""
    needs: Needs
    """What `run` is given. Where that cannot be had, the check is listed as not run.

    One that needs the "update" starts pods, so the update calls it, and a review never does.
    """
    run: Callable[..., Iterable[Problem] | None]
    """Returns None where it cannot know."""
    description: str
    """Its row in the docs."""
