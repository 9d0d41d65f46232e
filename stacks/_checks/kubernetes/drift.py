"""Finds what has changed on the cluster behind the stack's back, and says it in words."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ....inputs._problems import printable
from ....kube import _labels as labels
from ....kube._client import CONFIG_MAP, ClusterError, Kind
from ....kube._drift import Drift, Edit, edits_by_others
from ....kube._engines import revisions_of
from ....kube._objects import KubeObject, dig, is_deleting, name_of, values_under
from ..._plan.difference import Difference
from ..._plan.kubernetes.applied import Applied, applied_name, lasting_objects, read_applied
from ..redaction import LONGEST_VALUE, without_secrets
from .cluster_state import ClusterState
from .flags import parse_flags

_MOST_CHANGES = 12


def last_applied(cluster: ClusterState) -> Applied | None:
    """None before the first update that succeeded, and after one by an older release."""
    records = cluster.deployed.own_records()
    for record in sorted(records, key=lambda record: record.name != cluster.context.name):
        if item := cluster.facts.get(CONFIG_MAP, applied_name(record.name), record.namespace):
            return read_applied(item)
    return None


def find_drift(cluster: ClusterState) -> list[Drift]:
    return cluster.facts.once("drift", lambda: _read_drift(cluster))


def _read_drift(cluster: ClusterState) -> list[Drift]:
    context, applied = cluster.context, last_applied(cluster)
    if cluster.deployed.address not in cluster.deployed.addresses():
        return []

    def compare(item: KubeObject) -> Drift | None:
        try:
            live = cluster.get(Kind.of(item), name_of(item))
        except ClusterError as error:
            if error.status == 403 and item["kind"] == "Secret":
                return None
            raise
        if live is None or is_deleting(live):
            return Drift(item, None) if applied and applied.has(item) else None
        changes = edits_by_others(item, live, applied and applied.is_current(item))
        return Drift(item, live, tuple(changes)) if changes else None

    with ThreadPoolExecutor(8) as pool:
        return list(filter(None, pool.map(compare, lasting_objects(context.plan))))


def drift_lines(found: list[Drift]) -> Iterator[str]:
    for drift in found:
        if drift.live is None:
            yield f"{drift.subject} is missing"
        lines = [line for change in drift.changes for line in _described(drift, change)]
        if len(lines) > _MOST_CHANGES:
            lines[_MOST_CHANGES:] = [f"and {len(lines) - _MOST_CHANGES} more"]
        yield from (f"{drift.subject}: {line}" for line in lines)


def _described(drift: Drift, change: Edit) -> Iterator[str]:
    role = role_of(drift, change)
    prefix = f"{role} " if role else ""
    by = f", by {change.manager}" if change.manager else ""
    by += " (a refresh does not see a new field: remove it by hand)" if change.is_new_field else ""
    last, steps = change.path[-1], change.field.split(".")
    if drift.planned["kind"] == "Secret":
        yield f"{change.field} changes{by}"
    elif last in ("args", "command") and change.found:
        old, new = parse_flags(change.wanted or []), parse_flags(change.found)
        for flag in (flag for flag in {**old, **new} if old.get(flag) != new.get(flag)):
            name = f"--{flag}" if flag else "command"
            yield prefix + _line(name, old.get(flag), new.get(flag)) + by
    elif "env" in steps or "annotations" in steps:
        start = steps.index("env" if "env" in steps else "annotations")
        name = ".".join(steps[start:]).removesuffix(".value")
        values = (dig(value, "value", default=value) for value in (change.wanted, change.found))
        yield prefix + _line(name, *values) + by
    else:
        name = last if role and last in ("image", "replicas") else change.field
        yield prefix + _line(str(name), change.wanted, change.found) + by


def _line(name: str, wanted: Any, found: Any) -> str:
    texts = [v if isinstance(v, str | None) else json.dumps(v) for v in (wanted, found)]
    is_nested = any(isinstance(value, dict | list) for value in (wanted, found))
    if is_nested or any(len(text or "") > LONGEST_VALUE for text in texts):
        return printable(f"{name} {'is removed' if found is None else 'changes'}")
    return without_secrets(Difference(name, *texts))


def role_of(drift: Drift, change: Edit) -> str | None:
    """The role whose pods the changed field of an engine belongs to."""
    node: Any = drift.planned
    if "spec" not in node or not revisions_of(node):
        return None  # A budget's selector names a role too.
    for step in change.path:
        roles = set(values_under(node, labels.ROLE))
        if len(roles) == 1 and any(values_under(node, labels.ENGINE)):
            return roles.pop()
        if isinstance(step, str):
            node = dig(node, step)
        else:
            node = next((item for item in node or [] if item.get("name") == step.get("name")), None)
    return None


def restarted_roles(found: list[Drift]) -> dict[str, str]:
    """The roles whose pods restart when the drift is undone, with when the pods were changed."""
    return {
        role: change.time
        for drift in found
        for change in drift.changes
        if (role := role_of(drift, change)) and change.path[0] == "spec"
        if not change.is_new_field
        if change.path[-1] != "replicas" and "strategy" not in change.field.lower()
    }
