"""What is wrong with a user's input, collected so that one run reports all of it."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Problem:
    """One mistake. `key` is the config key or file at fault; `message` ends with the next step."""

    key: str
    message: str
    severity: Literal["error", "warning"] = "error"
    check: str | None = None

    def __str__(self) -> str:
        text = f"{self.key}: {self.message}" if self.key else self.message
        return f"{text} [check: {self.check}]" if self.check else text


class Refused(Exception):
    """The input cannot work. Shown to the user without a traceback."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(dict.fromkeys(problems))
        super().__init__("\n".join(map(str, self.problems)))

    @classmethod
    def because(cls, key: str, message: str) -> "Refused":
        return cls([Problem(key, message)])


def refuse_any(problems: Iterable[Problem]) -> None:
    errors = [problem for problem in problems if problem.severity == "error"]
    if errors:
        raise Refused(errors)


def suggest(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else all of them."""
    by_lower = {word.lower(): word for word in known}
    close = difflib.get_close_matches(typed.lower(), by_lower, n=1)
    if close:
        return f"Did you mean {by_lower[close[0]]}?"
    return f"Use one of: {', '.join(sorted(by_lower.values()))}."
