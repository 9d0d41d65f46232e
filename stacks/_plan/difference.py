"""What differs between two versions of a stack, as data. It is worded last."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Difference:
    """One value, such as `--max-num-seqs` or `env.NCCL_DEBUG`. None is unset."""

    name: str
    before: str | None
    after: str | None

    def __str__(self) -> str:
        before, after = ("(unset)" if v is None else v for v in (self.before, self.after))
        return f"{self.name} {before} -> {after}".lstrip().replace("\n", "\\n")


Reason = Difference | str
"""Text is a sentence of ours, and holds nothing that a user typed."""


class Departure(NamedTuple):
    """From the published recipe, under a role or a config key."""

    section: str
    reasons: list[Reason]

    def __str__(self) -> str:
        return f"{self.section}: {', '.join(map(str, self.reasons))}"
