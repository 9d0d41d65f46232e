"""Runs the checks of any platform, and collects what they find."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

from ...components._base.check import Check, Needs
from ...inputs._problems import Problem, counted, suggest, warning
from ...kube._client import ClusterError


@dataclass
class Review:
    """What the checks found, and what the change costs."""

    problems: list[Problem] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)
    """Plain lines for the preview. The first says where the stack is going."""
    not_run: list[str] = field(default_factory=list)
    """The names of checks that were skipped or could not run."""
    outputs: dict[str, Any] = field(default_factory=dict)
    """Facts for the next review to compare with, exported beside the stack's own outputs."""

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "error"]

    @property
    def warnings(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "warning"]

    @property
    def verdict(self) -> str:
        found = (("error", len(self.errors)), ("warning", len(self.warnings)))
        counts = [counted(count, word) for word, count in found if count]
        return ", ".join(["refused" if self.errors else "passed", *counts])


class CheckRunner:
    def __init__(self, checks: Sequence[Check], skip: Sequence[str]) -> None:
        self._checks, self._skip = checks, skip
        self._ran: set[str] = set()
        self._unread: dict[str, ClusterError] = {}
        self.problems: list[Problem] = []

    def run(self, needs: Needs, subject: Any) -> None:
        """Runs the checks that need `subject`, side by side, so that their reads overlap."""
        due = [c for c in self._checks if c.needs == needs and c.name not in self._skip]
        with ThreadPoolExecutor(len(due) or 1) as pool:
            for problems in pool.map(lambda check: self._run_one(check, subject), due):
                self.problems += problems

    def _run_one(self, check: Check, subject: Any) -> list[Problem]:
        problems = []
        try:
            if (found := check.run(subject)) is not None:
                # One by one, to keep what it found before a read failed.
                for problem in found:
                    problems.append(replace(problem, check=check.name))
                self._ran.add(check.name)
        except ClusterError as error:
            self.could_not_read(check.name, error)
        return problems

    def could_not_read(self, name: str, error: ClusterError) -> None:
        self._unread[name] = error

    def review(self, summary: list[str], outputs: dict[str, Any] | None = None) -> Review:
        declared = [check.name for check in self._checks]
        names = list(dict.fromkeys([*declared, *self._unread]))
        # Two checks that cannot read the same thing say so once.
        distinct: dict[tuple[str, str, str], Problem] = {}
        for problem in self.problems:
            if problem.check not in self._skip:
                distinct.setdefault((problem.key, problem.message, problem.severity), problem)
        problems = list(distinct.values())
        unread = {name: self._unread[name] for name in names if name in self._unread}
        problems += _unread({name: why for name, why in unread.items() if name not in self._skip})
        problems += _unknown(self._skip, declared)
        later = {c.name for c in self._checks if c.needs == "update" and c.name not in self._skip}
        not_run = [n for n in names if n not in self._ran | later or n in self._unread]
        return Review(problems, summary, not_run, outputs or {})


def _unread(errors: dict[str, ClusterError]) -> Iterator[Problem]:
    """Fails closed: only a missing right is a warning, since trying again cannot mend that."""
    for reason, status in {str(error): error.status for error in errors.values()}.items():
        names = ", ".join(name for name, error in errors.items() if str(error) == reason)
        if status == 403:
            yield warning("cluster", f"could not check {names}: {reason}")
        else:
            advice = "Run this again once the API server answers."
            yield Problem("cluster", f"could not check {names}: {reason.rstrip('.')}. {advice}")


def _unknown(skip: Iterable[str], known: list[str]) -> list[Problem]:
    return [
        Problem("checks.skip", f"there is no check {name!r}. {suggest(name, known)}")
        for name in dict.fromkeys(skip)
        if name not in known
    ]
