"""Compares an object with what was applied, and reads from `managedFields` who changed it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ._objects import KubeObject, dig, name_of

PathStep = str | KubeObject
"""A map's key, or an item of a list."""

COUNTS_MANAGER = "kimi-serving-scaling"
"""Holds the workers' counts. Pulumi would take over a manager that starts with kubectl."""
ROUTES_MANAGER = "kimi-serving-routes"
"""Holds which engine each Service leads to."""
_OURS = ("pulumi-kubernetes", COUNTS_MANAGER, ROUTES_MANAGER)
_BOOKKEEPING = ("kubectl.kubernetes.io/", "pulumi.com/", "kimi-serving/inputs")


@dataclass(frozen=True)
class Edit:
    path: tuple[PathStep, ...]
    wanted: Any
    found: Any
    """None where the field has been removed, as `wanted` is where it was added."""
    manager: str | None = None
    time: str = ""

    @property
    def narrows_selector(self) -> bool:
        """A label added to a selector. A selector is one field, and an addition changes it."""
        return self.wanted is None and self.path[-2:-1] in (("selector",), ("matchLabels",))

    @property
    def is_new_field(self) -> bool:
        return self.wanted is None and isinstance(self.path[-1], str) and not self.narrows_selector

    @property
    def field(self) -> str:
        return ".".join(s if isinstance(s, str) else str(s.get("name", "*")) for s in self.path)


@dataclass(frozen=True)
class Drift:
    planned: KubeObject
    live: KubeObject | None
    changes: tuple[Edit, ...] = ()

    @property
    def subject(self) -> str:
        return f"{self.planned['kind']} {name_of(self.planned)}"


def edits_by_others(planned: KubeObject, live: KubeObject, is_applied: bool | None) -> list[Edit]:
    """`is_applied` says whether `planned` is what the last update applied; None if not known.

    A default has no manager, and what an operator adds is not in the plan: neither is drift.
    """
    changes = []
    for change in _differences(_compared(planned), live, ()):
        removed, added = change.found is None, change.wanted is None and not change.narrows_selector
        entry = _last_manager(live, change.path, exactly=change.is_new_field)
        manager = entry.get("manager")
        by_hand = bool(manager and manager.startswith("kubectl"))
        if added:
            counts = by_hand and not any(word in change.field for word in _BOOKKEEPING)
        elif removed and is_applied:
            counts = True
        else:
            counts = by_hand or (bool(manager) and is_applied is not False)
        if counts:
            changes.append(replace(change, manager=manager, time=entry.get("time", "")))
    return changes


def _compared(planned: KubeObject) -> KubeObject:
    """A Secret's values are not in the plan, so any that another manager holds has changed."""
    if planned["kind"] != "Secret":
        return planned
    return {"metadata": planned["metadata"], "data": planned["stringData"]}


def _differences(wanted: Any, found: Any, path: tuple[PathStep, ...]) -> Iterator[Edit]:
    if isinstance(wanted, dict) and isinstance(found, dict):
        for key in sorted({*wanted, *found} - {"status", "managedFields"}):
            yield from _differences(wanted.get(key), found.get(key), (*path, key))
    elif _are_named(wanted) and _are_named(found):
        ours, theirs = ({_name(item): item for item in items} for items in (wanted, found))
        for name, item in {**ours, **theirs}.items():
            yield from _differences(ours.get(name), theirs.get(name), (*path, item))
    elif _are_maps(wanted) and _are_maps(found) and len(wanted) == len(found):
        for one, other in zip(wanted, found, strict=True):
            yield from _differences(one, other, (*path, other))
    elif wanted != found and (wanted or found is not None):  # The API server drops what is empty.
        yield Edit(path, wanted, found)


def _are_maps(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _are_named(value: Any) -> bool:
    return _are_maps(value) and all("name" in item for item in value)


def _name(item: KubeObject) -> tuple[str, str | None]:
    return item["name"], item.get("mountPath")


def _last_manager(live: KubeObject, path: tuple[PathStep, ...], exactly: bool) -> KubeObject:
    """The entry of `managedFields` that holds the field, unless an update still does."""
    entries = dig(live, "metadata", "managedFields", default=[])
    found = [(entry, *_node(entry.get("fieldsV1", {}), path)) for entry in entries]
    holders = [(entry, node) for entry, node, is_whole in found if node is not None and is_whole]
    if not holders and not exactly:
        # An atomic list or map is held as one, with nothing listed below it.
        holders = [(entry, node) for entry, node, _ in found if node is not None]
    others = [(e, node) for e, node in holders if not e["manager"].startswith(_OURS)]
    # Managers can each hold a part of a list or a map.
    if len(others) < len(holders) and not any(node for _, node in others):
        return {}
    return max((entry for entry, _ in others), key=lambda e: e.get("time", ""), default={})


def _node(fields: KubeObject, path: tuple[PathStep, ...]) -> tuple[KubeObject | None, bool]:
    """What a manager holds at `path`, and whether its fields go all the way down there."""
    node: Any = fields
    for depth, step in enumerate(path):
        if not node:
            return ({} if depth and node is not None else None), False
        if isinstance(step, str):
            node = node.get(f"f:{step}")
        else:
            keyed = ((json.loads(key[2:]), child) for key, child in node.items() if key[:2] == "k:")
            node = next((child for key, child in keyed if key.items() <= step.items()), None)
    return node, True
