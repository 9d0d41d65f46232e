"""Keeps values that may be secret out of the summary, which is posted on pull requests."""

import re

from ...inputs._problems import printable
from .harmless import (
    has_harmless_shape,
    holds_a_secret,
    is_harmless_flag,
    is_harmless_metadata,
    is_harmless_variable,
)

_SECRET_WORDS = re.compile(
    r"(?<![a-z])(token|secrets?|pass(word|wd|phrase)?|pwd|(api|access|private)?keys?|auth\w*"
    r"|credentials?|cookie|signature|dsn)(?![a-z])",
    re.IGNORECASE,
)
_FREE_TEXT = r"\S*\b(httpHeaders|httpGet\.path|volumeAttributes|options\.)|command\b"
# A role, a container or an object may come before the name of what changes.
_CHANGE = re.compile(
    rf"(?P<name>(?:\S+ ){{0,6}}?(?P<kind>--|env\.|annotations\.|\S*\blabels\.|{_FREE_TEXT})"
    r"(?P<own>\S*)) (?P<values>.*)",
    re.DOTALL,
)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_WORDS.search(name))


def without_secrets(change: str) -> str:
    """`NAME old -> new` as it is where the values are known to be harmless, else `NAME changes`."""
    found = _CHANGE.fullmatch(change)
    if found and found["values"] != "is removed":
        values = [value for value in found["values"].split(" -> ") if value != "(unset)"]
        if not all(_is_harmless(found["kind"], found["own"], value) for value in values):
            change = f"{found['name']} changes"
    return printable(change)


def _is_harmless(kind: str, name: str, value: str) -> bool:
    if is_secret_name(name) or is_secret_name(value) or holds_a_secret(name, value):
        return False
    if kind == "--":
        return is_harmless_flag(name.partition(".")[0].replace("_", "-"), value)
    if kind == "env.":
        return is_harmless_variable(name, value)
    if kind.endswith(("annotations.", "labels.")):
        return name.startswith("kimi-serving/") or is_harmless_metadata(name, value)
    return has_harmless_shape(value)
