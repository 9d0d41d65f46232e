"""Field types shared by recipes, settings and component args."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

_SECONDS = {"s": 1, "m": 60, "h": 3600}


def scalar_text(value: Any) -> Any:
    """Numbers and booleans as a user typed them; Pulumi retypes nested scalars."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if isinstance(value, int | float) else value


def _exact_text(value: Any) -> Any:
    if isinstance(value, int | float):
        raise ValueError(f"YAML read this as {value!r}, which may have lost digits. Quote it.")
    return value


def _seconds(value: Any) -> int:
    text = str(scalar_text(value)).strip().lower().replace(" ", "")
    text += "s" if text.isascii() and text.isdigit() else ""
    if not re.fullmatch(r"([0-9]{1,6}(\.[0-9]+)?[hms])+", text):
        raise ValueError(f"got {value!r}. Give a duration such as 90m, 2h or 1h30m.")
    parts = re.findall(r"([0-9.]+)([hms])", text)
    seconds = round(sum(float(count) * _SECONDS[unit] for count, unit in parts))
    if not 1 <= seconds <= 7 * 86400:
        raise ValueError(f"got {value!r}. Give a duration from 1s to 168h.")
    return seconds


def matching(pattern: str, accepted: str) -> AfterValidator:
    """Text that matches `pattern` whole; `accepted` completes the sentence "Use ..."."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"got {text[:80]!r}. Use {accepted}.")
        return text

    return AfterValidator(check)


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(scalar_text)]
Word = Annotated[str, BeforeValidator(_lower), BeforeValidator(scalar_text)]
"""A name from a fixed set: letter case and surrounding spaces do not matter."""
AnyCase = BeforeValidator(_lower)
ExactText = Annotated[str, BeforeValidator(_exact_text)]
Seconds = Annotated[int, BeforeValidator(_seconds)]
DnsLabel = Annotated[
    Text,
    matching(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", "up to 63 lower-case letters, digits and '-'"),
]
ObjectName = Annotated[
    Text,
    matching(
        r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?",
        "the name of a Kubernetes object: lower-case letters, digits, '-' and '.'",
    ),
]
Image = Annotated[Text, matching(r"[A-Za-z0-9][-\w.:/@]*", "an image such as python:3.12-slim")]
Repository = Annotated[
    Text,
    matching(
        r"(?!.*(--|\.\.))[A-Za-z0-9][-A-Za-z0-9_.]{0,63}/[A-Za-z0-9][-A-Za-z0-9_.]{0,95}",
        "a hub repository such as moonshotai/Kimi-K3",
    ),
]
Revision = Annotated[
    ExactText,
    matching(
        r"(?!.*\.\.)[A-Za-z0-9][-A-Za-z0-9_./]{0,63}", "a branch, a tag or a full commit hash"
    ),
]
Url = Annotated[
    Text,
    matching(
        r"https?://[^\s/@?#]+(/[^\s?#]*)?", "an http:// or https:// address, with no password"
    ),
]
