"""Reads the engines of any platform: their objects, their pods and their Services."""

from typing import Any

from . import _labels as labels
from ._objects import KubeObject, dig, labels_of, values_under


def engine_of(pod: KubeObject) -> str:
    return labels_of(pod).get(labels.ENGINE, "")


def selected_by(service: KubeObject | None) -> str | None:
    return dig(service, "spec", "selector", labels.ENGINE)


def engine_selector(engine: str) -> dict[str, str]:
    """Selects the pods that take an engine's requests."""
    return {labels.ENGINE: engine, labels.SERVES: "true"}


def role_entry(content: Any, role: str) -> KubeObject | None:
    """The smallest part of an engine that holds both the role's label and a pod spec."""
    if role not in values_under(content, labels.ROLE) or not any(
        values_under(content, "containers")
    ):
        return None
    for child in content.values() if isinstance(content, dict) else content:
        if found := role_entry(child, role):
            # A pod template's own entry holds more, such as the size of /dev/shm.
            is_template = found is child and "metadata" in child and "name" in content
            return content if is_template and isinstance(content, dict) else found
    return content if isinstance(content, dict) else None


def pod_spec_in(entry: Any) -> KubeObject:
    if "containers" in entry:
        return entry
    nested = (child for child in entry.values() if isinstance(child, dict))
    return next((spec for child in nested if (spec := pod_spec_in(child))), {})


def revisions_of(engine: KubeObject) -> dict[str, str]:
    """By role, in the order that a request meets them, for an engine of any platform."""
    label_sets = [
        *values_under(engine["spec"], "labels"),
        *values_under(engine["spec"], "podLabels"),
    ]
    revisions = {
        found[labels.ROLE]: found[labels.REVISION]
        for found in label_sets
        if isinstance(found, dict) and labels.REVISION in found
    }
    order = sorted(revisions, key=lambda role: (role != "frontend", role == "decode"))
    return {role: revisions[role] for role in order}
