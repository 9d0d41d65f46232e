"""The base of every settings, recipe and args model, and validation that yields problems."""

from collections.abc import Iterator, Mapping
from typing import Any, Self, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from .problems import Problem, Refused, suggest


class Model(BaseModel):
    """Frozen and strict about keys: camelCase in YAML, snake_case in Python."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=to_camel,
        validate_by_name=True,
        validate_by_alias=True,
        use_attribute_docstrings=False,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @classmethod
    def parse(cls, data: Any, key: str = "") -> Self:
        """Validate `data`, or raise `Refused` with every problem under its path below `key`."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise Refused(_problem(cls, key, detail) for detail in error.errors()) from None

    def given(self) -> dict[str, Any]:
        """Only what was set, under the keys that a user types."""
        return self.model_dump(by_alias=True, exclude_unset=True)


def _problem(model: type[BaseModel], prefix: str, error: ErrorDetails) -> Problem:
    location = [str(part) for part in error["loc"]]
    key = ".".join([prefix, *location] if prefix else location)
    if error["type"] == "extra_forbidden":
        known = _keys_at(model, location[:-1])
        return Problem(key, f"unknown key. {suggest(location[-1], known)}")
    if error["type"] == "missing":
        return Problem(key, "is required. Set it.")
    if error["type"] == "value_error":
        return Problem(key, error["msg"].removeprefix("Value error, "))
    value = error["input"]
    shown = "a map" if isinstance(value, Mapping) else repr(value)[:80]
    expected = "Input should be a map" if error["type"] == "model_type" else error["msg"]
    return Problem(key, f"got {shown}. {expected}.")


def _keys_at(model: type[BaseModel], location: list[str]) -> list[str]:
    for part in location:
        for name, field in model.model_fields.items():
            if part in (name, field.alias):
                model = next(_models_in(field.annotation), model)
                break
    return [field.alias or name for name, field in model.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
