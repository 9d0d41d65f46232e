"""Tells which values of a manifest are secret, so that none is written or shown."""

import re
from typing import Any

from ...inputs._plain_data import leaves
from ...inputs._problems import WITHHELD, printable

_NAME = re.compile(
    r"(^|[-_./])(token|secret|passw(or)?d|pass$|(api|access|private|license|auth)[-_]?keys?"
    r"|credentials?|authorization|key$)([-_.]|$)",
    re.IGNORECASE,
)
_HARMLESS = re.compile(r"|[01]|true|false|/[-\w]+(/[-\w.]+)+|\$\(\w+\)", re.IGNORECASE)
_IN_TEXT = re.compile(r"(?:--)?([-\w]+)(?:=|\"?: +\"?|\":\"| +)[\"']?([^\s\"']+)")


def _is_secret(name: str, text: str) -> bool:
    is_a_count = "token" in name.lower() and re.fullmatch("[0-9]{1,7}", text)
    return bool(_NAME.search(name)) and not (is_a_count or _HARMLESS.fullmatch(text))


def holds_a_secret(name: str, value: Any) -> bool:
    """By the name that it goes under, by its own shape, or by a name inside it."""
    for path, leaf in leaves(value, name):
        text = "" if leaf is None else str(leaf)
        if _is_secret(path.rpartition(".")[2], text):
            return True
        if WITHHELD in printable(text) or _assigns_a_secret(text):
            return True
    return False


def _assigns_a_secret(text: str) -> bool:
    """As in `--api-key abc`, `TOKEN=abc` or `"password": "abc"`."""
    starts = (found.start() for found in re.finditer(r"(?<![-\w])[-\w]", text))
    pairs = filter(None, (_IN_TEXT.match(text, start) for start in starts))
    return any(pair[2][0] not in "$-" and _is_secret(pair[1], pair[2]) for pair in pairs)
