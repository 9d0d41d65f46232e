"""Keeps an imported stack as closed as its manifest: no old Service, and no key, is bypassed."""

import re
from collections.abc import Iterator, Mapping

from ...inputs._problems import Problem
from ...kube._objects import KubeObject, dig, name_of, values_under
from .manifest import Part
from .pods import Pod
from .unfit import API_KEYS

# By convention, these name an application. Any other prefix is a controller's or a team's.
_USUAL_IN_SELECTORS = re.compile(r"[^/]*|app\.kubernetes\.io/.*")
# Those that an operator puts on the pods of any deployment, whatever its name.
_OPERATORS_LABELS = re.compile(
    r"(leaderworkerset\.sigs\.k8s\.io|apps\.kubernetes\.io|nvidia\.com|grove\.io|infera\.amd\.com)"
    r"/.*(index|component|type|role|service)"
)
_LOOPBACK = re.compile(r"127\.[0-9.]+|localhost|::1")


def guard_of(pod: Pod) -> str | None:
    """What keeps callers from this engine, in words."""
    if keys := [name for name in API_KEYS if name in pod.flags or name in pod.env]:
        return f"checks a key ({keys[0]})"
    hosts = [str(pod.flags.get(name)) for name in ("host", "http-host")]
    return "listens only inside its pod" if any(map(_LOOPBACK.fullmatch, hosts)) else None


def remove_selected_labels(part: Part, pod: Pod, objects: list[KubeObject]) -> list[str]:
    """Returns a line for each. A Service that is not among the files may select a label too."""
    terms = {term for _, selector in _selectors(objects) for term in selector.items()}
    selected = {name for name, _ in terms & part.labels.items()}
    left = []
    for name in [n for n in part.labels if n in selected or _USUAL_IN_SELECTORS.fullmatch(n)]:
        value, renamed = part.labels.pop(name), f"imported/{name.replace('/', '.')[:63]}"
        if is_needed := _rename_in_placement(pod, name, value, renamed):
            part.labels[renamed] = value
        what = f"becomes {renamed}, in the pods' affinity too" if is_needed else "is left out"
        left.append(f"label {name}: {what}, so that no old Service selects the new pods.")
    return left


def _rename_in_placement(pod: Pod, name: str, value: str, renamed: str) -> bool:
    """Whether an affinity or a spread constraint selects the pod's own label."""
    is_used = False
    for selector in values_under(pod.rest, "labelSelector"):
        if dig(selector, "matchLabels", name) == value:
            selector["matchLabels"][renamed] = selector["matchLabels"].pop(name)
            is_used = True
        for term in dig(selector, "matchExpressions", default=[]):
            if (term["key"], term["operator"], term.get("values")) == (name, "In", [value]):
                term["key"], is_used = renamed, True
    return is_used


def leading_services(
    objects: list[KubeObject], pod_labels: list[Mapping[str, str]]
) -> Iterator[Problem]:
    """Those that select the new pods by labels that the stack or its operator puts on them."""

    def may_match(name: str, value: str, labels: Mapping[str, str]) -> bool:
        if name in labels:
            return labels[name] == value
        return bool(_OPERATORS_LABELS.fullmatch(name))

    for service, selector in _selectors(objects):
        if any(all(may_match(*term, labels) for term in selector.items()) for labels in pod_labels):
            yield Problem(
                f"Service {name_of(service)}",
                f"would send requests to the new pods, since it selects only {', '.join(selector)}"
                ". Delete it or narrow its selector, on the cluster too, and import again.",
            )


def _selectors(objects: list[KubeObject]) -> Iterator[tuple[KubeObject, dict[str, str]]]:
    """A Service that an operator made goes with the old deployment."""
    for item in objects:
        selector = dig(item, "spec", "selector")
        is_own = item["kind"] == "Service" and not dig(item, "metadata", "ownerReferences")
        if is_own and selector and isinstance(selector, dict):
            yield item, {str(name): str(value) for name, value in selector.items()}
