"""A secret in settings: present or not, and otherwise opaque."""

from typing import Any

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema


class Secret:
    """`value` is for components alone. It is None where a stack file was read but not decrypted."""

    def __init__(self, value: Any = None) -> None:
        self.value = value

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
        return {
            "type": "object",
            "properties": {"secure": {"type": "string"}},
            "required": ["secure"],
        }

    @classmethod
    def _validate(cls, value: Any, info: core_schema.ValidationInfo) -> "Secret":
        if isinstance(value, Secret):
            return value
        if type(value).__module__ == "pulumi.output":
            return cls(value)
        first, *rest = (info.field_name or "").split("_")
        key = first + "".join(word.capitalize() for word in rest)
        raise ValueError(
            f"is in plain text. Remove it, revoke it if it was committed, and run: "
            f"pulumi config set --secret {key}"
        )
