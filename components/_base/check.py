"""Declaring a check. It stands here so that a platform can declare its own."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import ModuleType
from typing import Literal

from ...inputs._problems import Problem

Needs = Literal["config", "pods", "connection", "cluster", "api", "bucket", "update"]
_Run = Callable[..., Iterable[Problem] | None]
"""Returns None where it cannot know."""


@dataclass(frozen=True)
class Check:
    name: str
    """What `checks.skip` calls it."""
    needs: Needs
    """What `run` is given. Where that cannot be had, the check is listed as not run.

    One that needs the "update" starts pods, so the update calls it, and a review never does.
    """
    run: _Run

    @property
    def description(self) -> str:
        return " ".join((inspect.getdoc(self.run) or "").split())


def check(name: str, needs: Needs) -> Callable[[_Run], Check]:
    """The function's docstring is its row in the docs."""
    return lambda run: Check(name, needs, run)


def checks_in(*modules: ModuleType) -> list[Check]:
    found = (item for module in modules for item in vars(module).values())
    return list(dict.fromkeys(item for item in found if isinstance(item, Check)))
