"""Rewrites keys and words to a model's own spelling: `storage_class` becomes `storageClass`.

It follows the model's annotations, so it changes only the model's own keys and fixed words, and
nothing inside a free-form map such as `env` or `patch`.
"""

import functools
import re
from collections.abc import Iterable, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from ._problems import Problem
from ._values import Word, scalar_text

Shapes = list[Any]
"""The types that a value may have, with unions and annotations unwrapped."""


def folded(key: Any) -> str:
    """The same for storageClass, StorageClass, storage_class and storage-class."""
    return re.sub(r"[-_\s]", "", str(scalar_text(key))).lower()


def below(path: str, key: Any) -> str:
    return f"{path}.{key}" if path else str(key)


def shapes_of(annotation: Any) -> Shapes:
    origin = get_origin(annotation)
    if origin is Annotated:
        return shapes_of(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return [shape for member in get_args(annotation) for shape in shapes_of(member)]
    return [annotation]


def models_in(shapes: Shapes) -> list[type[BaseModel]]:
    return [shape for shape in shapes if isinstance(shape, type) and issubclass(shape, BaseModel)]


def items_of(shapes: Shapes, container: type) -> Shapes:
    """The shapes of a list's items, or of a dict's values."""
    inner = [get_args(shape)[-1] for shape in shapes if get_origin(shape) is container]
    return [shape for annotation in inner for shape in shapes_of(annotation)]


def words_of(shapes: Shapes) -> list[Any]:
    return [word for shape in shapes if get_origin(shape) is Literal for word in get_args(shape)]


class Slot:
    """One key of a model, or of several in a union."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.shapes: Shapes = []
        self.keeps_null = False
        self.has_default_section = False


@functools.cache
def slots_of(*models: type[BaseModel]) -> dict[str, Slot]:
    """By folded key."""
    slots: dict[str, Slot] = {}
    for model in models:
        for name, field in model.model_fields.items():
            key = field.alias or name
            slot = slots[folded(name)] = slots.setdefault(folded(key), Slot(key))
            shapes = shapes_of(field.annotation)
            slot.shapes += [shape for shape in shapes if shape not in slot.shapes]
            slot.has_default_section |= isinstance(field.default, BaseModel)
            slot.keeps_null |= NoneType in shapes and (
                field.default is not None or name in getattr(model, "null_removes", ())
            )
    return slots


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def respelt(value: Any, shapes: Shapes, path: str, problems: list[Problem]) -> Any:
    """`value` under canonical keys and without empty values. Repeated keys go to `problems`."""
    if isinstance(value, Mapping):
        if models := models_in(shapes):
            return _section(value, slots_of(*models), path, problems)
        if items_of(shapes, dict):
            return _free_map(value, shapes, path, problems)
    if items := items_of(shapes, list):
        only_a_list = sum(shape is not NoneType for shape in shapes) == 1
        if isinstance(value, list | tuple):
            return [
                respelt(item, items, below(path, index), problems)
                for index, item in enumerate(value)
                if not is_blank(item) or Any in items
            ]
        if only_a_list and isinstance(value, str | int | float):
            return [respelt(value, items, path, problems)]
    return _scalar(value, shapes)


def unrepeated(
    entries: Iterable[tuple[Any, Any, Any]], path: str, problems: list[Problem]
) -> dict[Any, Any]:
    """Key to value, from entries of the key, the key as typed and the value."""
    typed_as: dict[Any, Any] = {}
    values: dict[Any, Any] = {}
    for key, typed, value in entries:
        if key in values:
            advice = f"is set twice, as `{typed_as[key]}` and as `{typed}`. Keep one."
            problems.append(Problem(below(path, key), advice))
        else:
            typed_as[key], values[key] = typed, value
    return values


def _section(
    data: Mapping[Any, Any], slots: dict[str, Slot], path: str, problems: list[Problem]
) -> dict[str, Any]:
    entries = [
        (slots[folded(typed)].key if folded(typed) in slots else str(typed), typed, value)
        for typed, value in data.items()
    ]
    section = {}
    for key, value in unrepeated(entries, path, problems).items():
        slot = slots.get(folded(key))
        if slot is None or (value is None and slot.keeps_null):
            section[key] = value
        elif not is_blank(value):
            value = respelt(value, slot.shapes, below(path, key), problems)
            if not (slot.has_default_section and isinstance(value, dict) and not value):
                section[key] = value
    return section


def _free_map(
    data: Mapping[Any, Any], shapes: Shapes, path: str, problems: list[Problem]
) -> dict[Any, Any]:
    any_case = any(get_args(shape)[:1] == (Word,) for shape in shapes)
    entries = [
        (str(typed).strip().lower() if any_case else scalar_text(typed), typed, value)
        for typed, value in data.items()
    ]
    items = items_of(shapes, dict)
    return {
        key: respelt(value, items, below(path, key), problems)
        for key, value in unrepeated(entries, path, problems).items()
        if not (models_in(items) and is_blank(value))
    }


def _scalar(value: Any, shapes: Shapes) -> Any:
    if isinstance(value, bool) and bool not in shapes and (int in shapes or float in shapes):
        return scalar_text(value)  # Pydantic would count `true` as 1.
    if not isinstance(value, str):
        return value
    for word in words_of(shapes):
        if isinstance(word, str) and folded(word) == folded(value):
            return word
    return value.strip() if bool in shapes and str not in shapes else value
