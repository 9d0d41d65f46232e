"""Finds the key under which the user typed a value, so that a problem can name it."""

from ...inputs._plain_data import leaves
from .settings import Settings


class TypedKeys:
    def __init__(self, settings: Settings) -> None:
        self.values = list(leaves(settings.given()))

    def __contains__(self, key: str) -> bool:
        """Whether the user set this key, or one below it."""
        return any(f"{typed}.".startswith(f"{key}.") for typed, _ in self.values)

    def key_of(self, value: str, otherwise: str) -> str:
        """Where the user typed `value`. `otherwise` is the key to name if they did not."""
        keys = [key for key, text in self.values if text == value and "." in key]
        return next((key for key in keys if key.startswith(otherwise)), [*keys, otherwise][0])

    def role_key(self, section: str, path: str) -> str:
        """`path` under a role's section, or under `workers` if that is where it was typed."""
        own, shared = f"{section}.{path}", f"workers.{path}"
        is_shared = section in ("prefill", "decode") and own not in self and shared in self
        return shared if is_shared else own
