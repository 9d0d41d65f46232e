"""Keeps values that may be secret out of the summary, which is posted on pull requests."""

import re

from ...inputs._problems import printable
from .._plan.difference import Departure, Difference, Reason
from .harmless import (
    has_harmless_shape,
    holds_a_secret,
    is_harmless_flag,
    is_harmless_metadata,
    is_harmless_variable,
)

LONGEST_VALUE = 60
"""A summary says of a longer one only that it changes."""
_SECRET_WORDS = re.compile(
    r"(?<![a-z])(token|secrets?|pass(word|wd|phrase)?|pwd|(api|access|private)?keys?|auth\w*"
    r"|credentials?|cookie|signature|dsn)(?![a-z])",
    re.IGNORECASE,
)
_FREE_TEXT = r"\S*\b(httpHeaders|httpGet\.path|volumeAttributes|options\.)|command\b"
# A container's name may come before that of what changes.
_NAME = re.compile(
    rf"(?:\S+ )*?(?P<kind>--|env\.|annotations\.|\S*\blabels\.|{_FREE_TEXT})(?P<own>.*)", re.DOTALL
)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_WORDS.search(name))


def without_secrets(reason: Reason) -> str:
    """`NAME old -> new` where the values are known to be harmless, and else `NAME changes`."""
    if isinstance(reason, Difference) and (name := _NAME.fullmatch(reason.name)):
        values = [value for value in (reason.before, reason.after) if value is not None]
        if not all(_is_harmless(name["kind"], name["own"], value) for value in values):
            reason = f"{reason.name} changes"
    return printable(str(reason))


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


def departure_text(departure: Departure) -> str:
    return ", ".join(map(without_secrets, departure.reasons))
