"""Warns of what a stack file says and the program never sees."""

import re
from collections.abc import Iterator
from pathlib import Path

from ...inputs._problems import Problem, warning
from ...inputs._spelling import folded, slots_of
from ...inputs._yaml import changed_numbers, read_yaml
from ...kube._objects import dig
from .provider import PROVIDER_KEYS
from .settings import Settings
from .stack import PREFIX, PROJECT

_MAPS_OF_TEXT = {"env", "nodeselector", "annotations", "labels", "nodes", "tolerations"}


def file_warnings(stack_file: Path) -> list[Problem]:
    return [*_respelt_numbers(stack_file), *_unread_keys(stack_file)]


def environment_warnings(stack_file: Path) -> list[Problem]:
    """For the commands that read the file without Pulumi."""
    if not dig(read_yaml(stack_file), "environment"):
        return []
    advice = (
        "only Pulumi opens ESC environments, so this command does not see the config, the cluster "
        "or the credentials that they set. Run `pulumi preview` for the whole picture."
    )
    return [warning("environment", advice)]


def _unread_keys(stack_file: Path) -> Iterator[Problem]:
    for typed in dig(read_yaml(stack_file), "config", default={}):
        prefix, _, key = typed.replace(":config:", ":", 1).partition(":")
        slot = slots_of(Settings).get(folded(key))
        if prefix == "kubernetes" and key not in PROVIDER_KEYS:
            instead = f"Use {PREFIX}{slot.key}." if slot else "Remove it."
            yield warning(typed, f"is not read: the stack makes its own provider. {instead}")
        elif slot and folded(prefix) != folded(PROJECT):
            yield warning(
                typed, f"is not read, because of its prefix. Did you mean {PREFIX}{slot.key}?"
            )


def _respelt_numbers(stack_file: Path) -> list[Problem]:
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
