"""Reading the user's API keys. No message ever quotes one."""

from typing import Any

from ...inputs._problems import Refused
from .._scripts.api_keys import KEY_RULE, is_usable, split_keys

MAX_KEYS = 1000
_NEXT = "Make one with `openssl rand -hex 32`, then run: pulumi config set --secret apiKeys"


def parse_keys(value: Any) -> list[str]:
    """The keys in a text or a list of texts. Raises `Refused`."""
    texts = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(text, str) for text in texts):
        raise Refused.because(
            "apiKeys", f"must be text, with commas or newlines between keys, or a list. {_NEXT}"
        )
    keys = [key for text in texts for key in split_keys(text)]
    if not 1 <= len(keys) <= MAX_KEYS:
        raise Refused.because("apiKeys", f"holds {len(keys)} keys. Give 1 to {MAX_KEYS}. {_NEXT}")
    for position, key in enumerate(keys, 1):
        if not is_usable(key):
            raise Refused.because(
                "apiKeys", f"key {position} cannot be used. A key is {KEY_RULE}. {_NEXT}"
            )
    return keys
