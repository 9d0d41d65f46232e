"""Merging fragments and a user's overrides, and remembering which layer set each value."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ._engines.flags import FlagList
from ._engines.overrides import respelt_over

# A flag's or variable's value is replaced whole, even where it is a map.
_WHOLE_VALUES = ("args", "env")


class Layer(NamedTuple):
    name: str
    """That of a fragment or, for a user's, the config key."""
    values: Mapping[str, Any]
    is_users: bool = False

    def __str__(self) -> str:
        return f"stack config: {self.name}" if self.is_users else self.name


@dataclass(frozen=True)
class LayerValue:
    """What one layer set a value to. A `value` of None removed it."""

    layer: Layer
    value: Any


@dataclass
class Merged:
    values: dict[str, Any] = field(default_factory=dict)
    history: dict[tuple[str, ...], list[LayerValue]] = field(default_factory=dict)


def merge_layers(layers: Iterable[Layer], flags: FlagList) -> Merged:
    """Maps merge, None removes, tolerations append, and each `patch` joins `patches`.

    A flag replaces an earlier one in any spelling that `flags` knows.
    """
    merged = Merged()

    def apply(layer: Layer, target: dict, source: Mapping, path: tuple[str, ...]) -> None:
        for key, value in source.items():
            here = (*path, key)
            if path == ("args",) and value is False:
                value = None
            if here == ("patch",):
                target.setdefault("patches", []).append(value)
            elif here == ("tolerations",):
                target[key] = target.get(key, []) + value
            elif isinstance(value, Mapping) and not (path and path[0] in _WHOLE_VALUES):
                if not isinstance(target.get(key), dict):
                    target[key] = {}
                apply(layer, target[key], value, here)
                continue
            elif value is None:
                target.pop(key, None)
            else:
                target[key] = copy.deepcopy(value)
            merged.history.setdefault(here, []).append(LayerValue(layer, value))

    for layer in layers:
        values = layer.values
        if "args" in values:
            earlier = merged.values.get("args", {})
            values = {**values, "args": respelt_over(flags, earlier, values["args"])}
        apply(layer, merged.values, values, ())
    return merged


def merge_values(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Maps merged deeply, later ones winning. None is kept, since Helm reads it as a removal."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            if isinstance(value, Mapping):
                below = merged.get(key)
                value = merge_values(below if isinstance(below, Mapping) else {}, value)
            merged[key] = value
    return merged
