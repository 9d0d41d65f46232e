"""Softens a preview's review where only the update can know. The update reviews again, in full."""

from dataclasses import replace

from ...inputs._outputs import is_unknown, without_stand_ins
from ...inputs._plain_data import leaves
from ...inputs._problems import Problem
from .._config.settings import Settings
from .kubernetes.catalogue import CHECKS
from .runner import Review

_READ_EVERY_VALUE = ("placeholders", "plain-token")
# Nothing that the program creates first can put these two right.
_FINAL = ("same-cluster", "name-taken")
_AGAIN = "The update checks this again, after the resources that this one depends on."


def unknown_keys(settings: Settings) -> list[str]:
    return list(dict.fromkeys(key for key, value in leaves(settings.given()) if is_unknown(value)))


def deferring(found: Review, unknown: list[str], cluster_may_change: bool) -> Review:
    """`cluster_may_change` where other resources come first, such as a larger node group."""
    may_pass_later = {c.name for c in CHECKS if c.needs == "cluster" and c.name not in _FINAL}
    problems, not_run = [], [*found.not_run, *(_READ_EVERY_VALUE if unknown else ())]
    for problem in found.problems:
        if problem.check and _is_about(problem, unknown):
            not_run.append(problem.check)
        elif cluster_may_change and problem.check in may_pass_later and problem in found.errors:
            message = f"{problem.message} {_AGAIN}"
            problems.append(replace(problem, message=message, severity="warning"))
        else:
            problems.append(problem)
    summary = [without_stand_ins(line) for line in found.summary]
    summary += [f"Unknown until the update: {', '.join(unknown)}"] if unknown else []
    return replace(found, problems=problems, summary=summary, not_run=list(dict.fromkeys(not_run)))


def _is_about(problem: Problem, keys: list[str]) -> bool:
    is_under_one = any(f"{problem.key}.".startswith(f"{key}.") for key in keys)
    return is_under_one or is_unknown(problem.message)
