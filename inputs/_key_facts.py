"""Facts about a config key. Each is annotated on its field, as in `Annotated[Kvd, Only("infera")]`.

A key with none is taken by every Kubernetes platform, and is carried by some component's args.
CoreWeave takes only the keys that say so, so that a new one is refused there, and not ignored.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from ._problems import Problem
from ._spelling import below

Fact = TypeVar("Fact")


@dataclass(frozen=True)
class Only:
    platform: str
    why: str = ""


@dataclass(frozen=True)
class NotOn:
    platform: str
    why: str = ""
    instead: str = ""


@dataclass(frozen=True)
class OnCoreWeave:
    in_part: bool = False
    """Of the keys below it, only those that say so too."""


@dataclass(frozen=True)
class NotInArgs:
    """`recipe_args` refuses it: always, or where it has this `value`."""

    advice: str = (
        "is carried out by `KimiServing`, and by no one component. Use that, or remove the key."
    )
    value: Any = None


@dataclass(frozen=True)
class IsSecret:
    """It must be a Pulumi secret, and its Outputs are passed on without being read."""

    several: bool = False
    """Whether it may be a list or a map of them."""


def fact_of(field: FieldInfo, kind: type[Fact]) -> Fact | None:
    return next((item for item in field.metadata if isinstance(item, kind)), None)


def keys_with(model: type[BaseModel], kind: type[Fact]) -> dict[str, Fact]:
    facts = {field.alias: fact_of(field, kind) for field in model.model_fields.values()}
    return {key: fact for key, fact in facts.items() if key and fact}


def keys_only_for(model: type[BaseModel], platform: str) -> list[str]:
    return [key for key, only in keys_with(model, Only).items() if only.platform == platform]


def excluded_on(platform: str, field: FieldInfo) -> Only | NotOn | None:
    """The fact that keeps the key from that platform, if any does."""
    only, not_on = fact_of(field, Only), fact_of(field, NotOn)
    if only and only.platform != platform:
        return only
    return not_on if not_on and not_on.platform == platform else None


def unusable_keys(
    model: BaseModel, platform: str, opt_in: bool = False, path: str = ""
) -> Iterator[Problem]:
    """With `opt_in`, as on CoreWeave, each key has to say that it can be used."""
    for key, field, value in _given(model, path):
        excluded, taken = excluded_on(platform, field), fact_of(field, OnCoreWeave)
        if excluded or (opt_in and not taken):
            why = (excluded and excluded.why) or f"the platform {platform} cannot use it"
            instead = excluded.instead if isinstance(excluded, NotOn) else ""
            yield Problem(key, f"{why}. Remove the key. {instead}".strip())
        elif isinstance(value, BaseModel):
            yield from unusable_keys(value, platform, opt_in and bool(taken and taken.in_part), key)


def keys_not_in_args(model: BaseModel, path: str = "") -> Iterator[Problem]:
    for key, field, value in _given(model, path):
        if (fact := fact_of(field, NotInArgs)) and fact.value in (None, value):
            yield Problem(key, f"{value} {fact.advice}" if isinstance(value, str) else fact.advice)
        elif isinstance(value, BaseModel):
            yield from keys_not_in_args(value, key)


def _given(model: BaseModel, path: str) -> Iterator[tuple[str, FieldInfo, Any]]:
    for name, field in type(model).model_fields.items():
        if name in model.model_fields_set:
            yield below(path, field.alias), field, getattr(model, name)
