"""A secret in settings: present or not, and otherwise opaque."""

from collections.abc import Iterable
from typing import Any

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, core_schema

from ...inputs._outputs import is_output

NOT_SET = "<NOT SET>"
"""Stands in a stack file for a secret without which the stack must not be deployed."""


class Secret:
    """`value` is for components alone. It is None where a stack file was read but not decrypted."""

    def __init__(self, value: Any = None, names: Iterable[str] = ()) -> None:
        self.value = value
        self.names = sorted(name.lower() for name in names)
        """Those of a map of secrets, which a stack file shows in clear."""

    def __repr__(self) -> str:
        return "Secret()"

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.with_info_plain_validator_function(
            cls._validate, serialization=core_schema.plain_serializer_function_ser_schema(bool)
        )

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        # A map covers both {secure: ...} and names that each have one.
        item = {"type": "object", "required": ["secure"]}
        return {"title": "secret", "type": ["object", "array"], "items": item}

    @classmethod
    def _validate(cls, value: Any, info: core_schema.ValidationInfo) -> "Secret":
        if isinstance(value, Secret):
            return value
        if _are_outputs(value):
            return cls(value)
        key = to_camel(info.field_name or "")
        raise ValueError(not_set(key) if value == NOT_SET else in_plain_text(key))


def not_set(key: str) -> str:
    return f"is not set yet. Run: pulumi config set --secret {key}"


def in_plain_text(key: str) -> str:
    return (
        "is in plain text. Remove it, revoke it if it was committed, and run: "
        f"pulumi config set --secret {key}"
    )


def _are_outputs(value: Any) -> bool:
    """A Pulumi `Output`, or a list or map of them."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return bool(items) and all(map(_are_outputs, items))
    return is_output(value)
