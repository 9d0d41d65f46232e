"""Carries a null, which removes a recipe's value, from another language to the settings.

Pulumi's Go and YAML runtimes drop a map's nulls before they send it, and its Python server on
receipt. So a null travels as text.
"""

from typing import Any

import pulumi
from google.protobuf.struct_pb2 import Struct, Value

NULL = "$null"


def spell_nulls(inputs: Struct) -> None:
    """In place, before the server reads them."""
    pending: list[Value] = list(inputs.fields.values())
    for value in pending:
        if value.HasField("null_value"):
            value.string_value = NULL
        pending += [*value.struct_value.fields.values(), *value.list_value.values]


def with_nulls(value: Any) -> Any:
    if isinstance(value, pulumi.Output):
        return value.apply(with_nulls)
    if isinstance(value, dict):
        return {key: with_nulls(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_nulls(item) for item in value]
    return None if value == NULL else value
