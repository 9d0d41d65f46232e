"""Reading the user's API keys. No message ever quotes one."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ...inputs._problems import Problem, Refused, refuse_any
from .._scripts.proxy.api_keys import (
    KEY_RULE,
    NAME_PATTERN,
    NAME_RULE,
    SEPARATOR_RULE,
    entries_of,
    is_usable,
    split_keys,
)

MAX_KEYS = 1000
_NEXT = "Make one with `openssl rand -hex 32`, then run: pulumi config set --secret apiKeys"


def parse_keys(value: Any) -> list[tuple[str, str]]:
    """Each name and key of a text, a list of texts, or a map of names. Raises `Refused`."""
    texts = list(value.values()) if isinstance(value, Mapping) else value
    texts = texts if isinstance(texts, list | tuple) else [texts]
    if not all(isinstance(text, str) for text in texts):
        advice = "must be text, with commas or newlines between keys, a list, or a map of names."
        raise Refused.because("apiKeys", f"{advice} {_NEXT}")
    if isinstance(value, Mapping):
        refuse_any(name_problems(value))
        # A value has its name already, so a colon in it belongs to the key.
        keys = [
            (name.lower(), f"{prefix}:{key}" if prefix else key)
            for name, text in value.items()
            for prefix, key in entries_of(text)
        ]
    else:
        keys = split_keys("\n".join(texts))
    for position, text in enumerate(texts, 1):
        if len(texts) > 1 and text.strip() and not entries_of(text):
            advice = f"value {position} starts with #, so it holds no key. Remove or replace it."
            raise Refused.because("apiKeys", f"{advice} {_NEXT}")
    if not 1 <= len(keys) <= MAX_KEYS:
        raise Refused.because("apiKeys", f"holds {len(keys)} keys. Give 1 to {MAX_KEYS}. {_NEXT}")
    for position, (_, key) in enumerate(keys, 1):
        if not is_usable(key):
            rule = f"A key is {KEY_RULE}; {SEPARATOR_RULE}."
            raise Refused.because("apiKeys", f"key {position} cannot be used. {rule} {_NEXT}")
    return keys


def name_problems(names: Iterable[str]) -> list[Problem]:
    return [
        Problem("apiKeys", f"name {position} cannot be used. A name is {NAME_RULE}")
        for position, name in enumerate(names, 1)
        if not re.fullmatch(NAME_PATTERN, name)
    ]


def keys_text(value: Any) -> str:
    """What the Secret holds. A key with no name of its own stands alone."""
    keys = enumerate(parse_keys(value), 1)
    return "\n".join(key if name == f"key-{n}" else f"{name}: {key}" for n, (name, key) in keys)
