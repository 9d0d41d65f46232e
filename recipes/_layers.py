"""Merging fragments and a user's overrides, and remembering which layer set each value."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ._engines.flags import FlagList
from ._engines.overrides import respelt_over

# A flag's or variable's value is replaced whole, even where it is a map.
_WHOLE_VALUES = ("args", "env")


@dataclass(frozen=True)
class Setting:
    """One layer's word on one value. A `value` of None removed it."""

    layer: str
    value: Any


@dataclass
class Merged:
    values: dict[str, Any] = field(default_factory=dict)
    history: dict[tuple[str, ...], list[Setting]] = field(default_factory=dict)


def merge_layers(layers: Iterable[tuple[str, Mapping[str, Any]]], flags: FlagList) -> Merged:
    """Maps merge, None removes, tolerations append, and each `patch` joins `patches`.

    A flag replaces an earlier one in any spelling that `flags` knows.
    """
    merged = Merged()

    def apply(layer: str, target: dict, source: Mapping, path: tuple[str, ...]) -> None:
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
            merged.history.setdefault(here, []).append(Setting(layer, value))

    for name, values in layers:
        if "args" in values:
            earlier = merged.values.get("args", {})
            values = {**values, "args": respelt_over(flags, earlier, values["args"])}
        apply(name, merged.values, values, ())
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
