"""Defines the base of every settings, recipe and args model, and turns its errors into problems."""

import itertools
import re
from collections.abc import Mapping, Sequence
from types import NoneType
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from ._key_facts import IsSecret, keys_with
from ._outputs import MUST_BE_KNOWN, derived, holds_output, is_unknown, resolved
from ._problems import WITHHELD, Problem, Refused, suggest
from ._spelling import Shapes, below, folded, items_of, models_in, respelt, slots_of, words_of

_MAY_HOLD_A_TOKEN = re.compile(r"(?i)token(?!s)|secret|password|api.?key|credential")
_EXPECTED = {
    **dict.fromkeys(("model_type", "model_attributes_type", "dict_type"), "a map of keys"),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "a whole number"),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "a number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "true or false"),
    "string_type": "text",
    "list_type": "a list",
    "greater_than": "more than {gt}",
    "greater_than_equal": "{ge} or more",
    "less_than_equal": "{le} or less",
    "literal_error": "{expected}",
}


class Invalid(ValueError):
    """Raised by the validator of a map or a model, to blame one `key` inside it."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(f"{key}: {message}")
        self.key, self.message = key, message


class Model(BaseModel):
    """Frozen and strict about keys: camelCase in YAML, snake_case in Python.

    Any value may be given as a Pulumi `Output`, which is waited for.
    """

    # Not a field, so that it is no part of a comparison or a dump.
    __slots__ = ("output_sources",)

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=to_camel,
        validate_by_name=True,
        validate_by_alias=True,
        use_attribute_docstrings=False,
        hide_input_in_errors=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    null_removes: ClassVar[tuple[str, ...]] = ()
    """Fields whose null removes an earlier layer's value. Elsewhere null is the same as unset."""

    def __init__(self, /, **fields: Any) -> None:
        plain = self.without_outputs(fields)
        super().__init__(**plain)
        derived(self, plain)

    # Tells pydantic to build nested models its own way, and not through this.
    __init__.__pydantic_base_init__ = True  # pyright: ignore[reportFunctionMemberAccess]

    @classmethod
    def without_outputs(cls, data: Any, key: str = "") -> Any:
        if not holds_output(data):
            return data
        return resolved(data, key, [folded(name) for name in keys_with(cls, IsSecret)])

    @classmethod
    def parse(cls, data: Any, key: str = "") -> Self:
        """Validate `data` as people write it, or raise `Refused` with its problems below `key`."""
        problems: list[Problem] = []
        plain = cls.without_outputs(data, key)
        try:
            parsed = cls.model_validate(respelt(plain, [cls], key, problems))
        except ValidationError as error:
            invalid = (_problem(cls, key, detail) for detail in error.errors(include_url=False))
            raise Refused(itertools.chain(problems, invalid)) from None
        if problems:
            raise Refused(problems)
        return derived(parsed, plain)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        return derived(super().model_copy(update=update, deep=deep), self)

    def given(self) -> dict[str, Any]:
        """Only what was set, under the keys that a user types."""
        return self.model_dump(by_alias=True, exclude_unset=True)


def _problem(model: type[BaseModel], prefix: str, error: ErrorDetails) -> Problem:
    key, siblings = _locate(model, prefix, error["loc"])
    kind, value, context = error["type"], error["input"], error.get("ctx", {})
    if kind == "extra_forbidden":
        return _unknown_key(key, str(error["loc"][-1]), siblings)
    if isinstance(value, str) and is_unknown(value):
        return Problem(key, MUST_BE_KNOWN)
    if kind == "missing":
        return Problem(key, "is required. Set it.")
    if kind == "value_error":
        message = error["msg"].removeprefix("Value error, ")
        if isinstance(context.get("error"), Invalid):
            key, message = below(key, context["error"].key), context["error"].message
    elif kind == "union_tag_invalid":
        message = f"got the type {context['tag'][:80]!r}. Give one of {context['expected_tags']}."
    elif kind in _EXPECTED:
        message = f"got {_shown(value)}. Give {_EXPECTED[kind].format(**context)}."
    else:
        message = f"got {_shown(value)}. {error['msg']}."
    if isinstance(value, str | int) and _MAY_HOLD_A_TOKEN.search(key):
        for text in (repr(value), repr(str(value)), repr(str(value).strip(" ")[:80])):
            message = message.replace(f"got {text}", f"got {WITHHELD}")
    return Problem(key, message)


def _unknown_key(key: str, typed: str, known: list[str]) -> Problem:
    # YAML reads `hfToken:value` as one key, whose second half may be a token.
    if (joined := re.match(r"([^:=]+)[:=].", typed)) and folded(joined[1]) in map(folded, known):
        return Problem(key.removesuffix(typed) + joined[1], "Put ': ' between it and its value.")
    if not typed:
        return Problem(f'{key}""', "is an empty key. Remove it.")
    if "." in typed and folded(typed.partition(".")[0]) in map(folded, known):
        advice = "Nest the keys, or use `pulumi config set --path`."
        return Problem(key, f"unknown key. {advice}")
    return Problem(key, f"unknown key. {suggest(typed, known)}")


def _shown(value: Any) -> str:
    if isinstance(value, Mapping):
        return "a map"
    if isinstance(value, list | tuple):
        return "a list"
    if isinstance(value, str):
        return repr(value[:80])
    return "nothing" if value is None else repr(value)[:80]


def _locate(
    model: type[BaseModel], key: str, location: Sequence[str | int]
) -> tuple[str, list[str]]:
    """The dotted key of pydantic's `location`, and the keys that could stand in its place."""
    shapes: Shapes = [model]
    siblings: list[str] = []
    for part in location:
        shapes = [shape for shape in shapes if shape is not NoneType]
        if part == "[key]":
            break
        if len(shapes) > 1:
            # In a union, this part names the member and is no key.
            shapes = _members(shapes, part)
            continue
        slots = slots_of(*models_in(shapes))
        items = items_of(shapes, dict) + items_of(shapes, list)
        if not (items or models_in(shapes)):
            break
        siblings = [slot.key for slot in slots.values()]
        slot = slots.get(folded(part))
        shapes = slot.shapes if slot else items
        key = below(key, part)
    return key, siblings


def _members(shapes: Shapes, tag: str | int) -> Shapes:
    def is_tagged(model: type[BaseModel]) -> bool:
        words = [word for slot in slots_of(model).values() for word in words_of(slot.shapes)]
        return model.__name__ in str(tag) or tag in words

    return [model for model in models_in(shapes) if is_tagged(model)][:1]
