"""Laying one layer's flags over another's, so that no flag reaches the engine twice."""

import copy
import json
import re
from collections.abc import Mapping
from typing import Any

from .flags import FlagList


def respelt_over(
    flags: FlagList, earlier: Mapping[str, Any], layer: Mapping[str, Any]
) -> dict[str, Any]:
    """`layer` in the spellings of `earlier`, with a None for each flag that it displaces."""
    current, changes = dict(earlier), {}
    # A whole JSON value comes before its keys, wherever it was typed.
    for typed in sorted(layer, key=lambda typed: "." in typed):
        is_dotted = flags.takes_dots and "." in typed
        change = (_one_key if is_dotted else _whole)(flags, current, typed, layer[typed])
        changes[typed] = change
        current = {name: value for name, value in (current | change).items() if _is_set(value)}
    final = {name: value for change in changes.values() for name, value in change.items()}
    return {name: final[name] for typed in layer for name in changes[typed]}


def _is_set(value: Any) -> bool:
    return value is not None and value is not False


def _whole(flags: FlagList, current: Mapping[str, Any], typed: str, value: Any) -> dict[str, Any]:
    name, _ = flags.identity(typed)
    related = [
        other
        for other in current
        if flags.identity(other)[0] == name and (flags.takes_dots or "." not in other + typed)
    ]
    same = [other for other in related if flags.canonical(other) == flags.canonical(typed)]
    if not _is_set(value):
        # Removing `x` leaves `no-x` alone.
        removed = [other for other in related if flags.identity(other) == flags.identity(typed)]
        return dict.fromkeys(removed or [typed])
    return dict.fromkeys(related) | {same[0] if same else flags.accepted(typed): value}


def _one_key(flags: FlagList, current: Mapping[str, Any], typed: str, value: Any) -> dict[str, Any]:
    """vLLM drops a whole `--config '{...}'` beside a `--config.key`, so they are joined."""
    head, *path = typed.split(".")
    related = [other for other in current if flags.identity(other) == flags.identity(head)]
    whole = next((other for other in related if "." not in other), None)
    joined = json_map(current[whole]) if whole else None
    if joined is None and (whole or value is not True):
        same = [other for other in related if flags.canonical(other) == flags.canonical(typed)]
        return {same[0] if same else flags.accepted(typed): value}
    # A bare `--config.key` would swallow the next word, so `true` starts a JSON value.
    joined = joined or {}
    for other in related:
        if other != whole:
            joined = with_key(joined, other.split(".")[1:], current[other])
    return dict.fromkeys(related) | {whole or flags.accepted(head): with_key(joined, path, value)}


def json_map(value: Any) -> dict[str, Any] | None:
    """A map, or JSON text of one."""
    value = _decoded(value)
    return value if isinstance(value, dict) else None


def with_key(config: Mapping[str, Any], path: list[str], value: Any) -> dict[str, Any]:
    """A copy with that key set, as vLLM would read its text. None removes it."""
    changed = section = copy.deepcopy(dict(config))
    for step in path[:-1]:
        if not isinstance(section.get(step), dict):
            if value is None:
                return changed
            section[step] = {}
        section = section[step]
    if value is None:
        section.pop(path[-1], None)
    elif path[-1].endswith("+"):
        section[path[-1][:-1]] = [*section.get(path[-1][:-1], []), *str(value).split(",")]
    else:
        section[path[-1]] = _decoded(value)
    return changed


def _decoded(value: Any) -> Any:
    if not isinstance(value, str) or re.fullmatch("NaN|-?Infinity", value):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return value
