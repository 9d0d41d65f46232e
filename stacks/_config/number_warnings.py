"""Numbers that Pulumi respells before the program sees them. Only the file still shows it."""

import re
from pathlib import Path

from ...inputs._problems import Problem
from ...inputs._spelling import folded, slots_of
from ...inputs._yaml import changed_numbers
from .settings import Settings
from .stack import PREFIX

_MAPS_OF_TEXT = {"env", "nodeselector", "annotations", "labels", "nodes", "tolerations"}


def number_warnings(stack_file: Path) -> list[Problem]:
    """0.90 for a flag is harmless, and 12.10 for a variable or 010 anywhere is not."""
    warnings = []
    for path, (typed, read) in changed_numbers(stack_file).items():
        key = path.removeprefix("config.").removeprefix(PREFIX)
        first, *rest = map(folded, key.split("."))
        is_ours = path.startswith("config.") and first in slots_of(Settings)
        if is_ours and (not rest or _MAPS_OF_TEXT & {*rest} or re.match("[-+]?0[0-9]", typed)):
            advice = f"Pulumi reads {typed[:80]} as {read}. Quote it to keep its digits."
            warnings.append(Problem(key, advice, "warning"))
    return warnings
