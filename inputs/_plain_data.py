"""Copies parsed YAML, and refuses values that a pod spec cannot hold, such as NaN or a date."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ._problems import Problem, Refused, refuse_any
from ._spelling import below, unrepeated
from ._values import scalar_text
from ._yaml import MAX_DEPTH
from ._yaml_scalars import GO_TIME

_NOT_TEXT = re.compile(r"[\x00\ud800-\udfff]")


def plain_data(data: Any, problems: list[Problem] | None = None) -> Any:
    """A copy with text for keys. Problems are added to `problems`, or else raised."""
    found: list[Problem] = [] if problems is None else problems
    copy = _copy(data, "", 0, found)
    if problems is None:
        refuse_any(found)
    return copy


def _copy(value: Any, path: str, depth: int, problems: list[Problem]) -> Any:
    if depth > MAX_DEPTH:
        key = path.partition(".")[0]
        raise Refused.because(key, f"is nested more than {MAX_DEPTH} deep. Flatten it.")
    if isinstance(value, Mapping):
        entries = [(str(scalar_text(key)), key, item) for key, item in value.items()]
        for key, _, _ in entries:
            _copy(key, below(path, key), depth, problems)
        return {
            key: _copy(item, below(path, key), depth + 1, problems)
            for key, item in unrepeated(entries, path, problems).items()
        }
    if isinstance(value, list | tuple):
        return [_copy(item, below(path, i), depth + 1, problems) for i, item in enumerate(value)]
    if advice := _fault(value):
        problems.append(Problem(path, advice))
    return value


def _fault(value: Any) -> str | None:
    if isinstance(value, float) and not math.isfinite(value):
        return "is not a finite number. Give one, or quote it."
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return "is too large a number. Quote it."
    if isinstance(value, str) and GO_TIME.fullmatch(value):
        return "YAML read this as a date, and Pulumi would pass on other text. Quote it."
    if isinstance(value, str) and _NOT_TEXT.search(value):
        return "holds a character that is not text. Remove it."
    return None


def leaves(content: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each scalar, with its dotted key. The items of a list share the list's key."""
    if isinstance(content, dict):
        for key, value in content.items():
            yield from leaves(value, f"{path}.{key}" if path else str(key))
    elif isinstance(content, list):
        for value in content:
            yield from leaves(value, path)
    else:
        yield path, content
