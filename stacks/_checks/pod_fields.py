"""A pod spec against Kubernetes' own fields. An operator would drop a misspelt one in silence."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...kube._objects import KubeObject, containers_of, dig, quantity
from ...recipes._problems import Problem, suggest
from .subject import PodKind, Subject

_LABEL_VALUE = r"([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)"
_LABEL_KEY = rf"([a-z0-9]([-.a-z0-9]{{0,251}}[a-z0-9])?/)?{_LABEL_VALUE}"
_LABEL_RULE = "Use up to 63 letters, digits and -_. with a letter or digit at each end."
_SCALARS: dict[str, tuple[tuple[type, ...], str]] = {
    "str": ((str,), "text, in quotes"),
    "int": ((int,), "a whole number"),
    "bool": ((bool,), "true or false"),
    "port": ((int, str), "a port's number or name"),
}
_MAPS = {"texts": "str", "labels": "label", "quantities": "quantity"}
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_CHOICES = {
    ("NodeSelectorRequirement", "operator"): (*_OPERATORS, "Gt", "Lt"),
    ("LabelSelectorRequirement", "operator"): _OPERATORS,
    ("Toleration", "effect"): ("", "NoSchedule", "PreferNoSchedule", "NoExecute"),
    ("Container", "imagePullPolicy"): ("Always", "IfNotPresent", "Never"),
    ("PodSpec", "dnsPolicy"): ("ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"),
}

Steps = tuple[str, ...]


@dataclass(frozen=True)
class Fault:
    path: Steps
    message: str
    malformed: bool = True
    """False for an unknown field, which a newer Kubernetes may know and no check trips over."""


@functools.cache
def pod_types() -> dict[str, dict[str, tuple[str, bool]]]:
    """Type to field to its own type, and whether it is required."""
    text = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8")
    types = {}
    for entry in re.findall(r"^\w.*(?:\n .*)*", text, re.MULTILINE):
        name, *words = entry.split()
        fields = [word.partition(":") for word in words]
        types[name] = {key.rstrip("!"): (kind or "str", "!" in key) for key, _, kind in fields}
    return types


def field_problems(subject: Subject) -> list[Problem]:
    problems = list(_pod_problems(subject, subject.roles))
    if all(problem.check for problem in problems):
        problems += _pod_problems(subject, subject.helpers)
    return problems


def malformed_roles(subject: Subject) -> list[Problem]:
    """Faults in the roles' pod specs that nothing else can be built on."""
    return [problem for problem in _pod_problems(subject, subject.roles) if problem.check is None]


def _pod_problems(subject: Subject, pods: list[PodKind]) -> Iterator[Problem]:
    """A malformed spec is no matter of opinion, so that problem names no check to skip."""
    for pod in pods:
        faults = list(_faults(pod.spec, "PodSpec", ()))
        for fault in faults or _requests_above_limits(pod.spec):
            check = None if fault.malformed else "fields"
            yield Problem(_key(subject, pod, fault.path), fault.message, check=check)


def _key(subject: Subject, pod: PodKind, path: Steps) -> str:
    """Under `patch`, unless the user set it through one of the role's own keys."""
    own = path[2:] if path[:2] == ("containers", "main") else path
    if own[:1] in (("resources",), ("env",), ("nodeSelector",), ("tolerations",)):
        key = subject.role_key(pod.key, ".".join(own))
        if any(f"{typed}.".startswith(f"{key}.") for typed, _ in subject.typed):
            return key
    if pod.key == "jobs":
        return ".".join(("jobs", *own))
    return ".".join((subject.role_key(pod.key, f"patch.{path[0]}"), *path[1:]))


def _faults(value: Any, kind: str, path: Steps) -> Iterator[Fault]:
    if kind == "any":
        return
    if kind.endswith("[]"):
        if not isinstance(value, list):
            yield _wrong(path, value, "a list")
            return
        for index, item in enumerate(value):
            yield from _faults(item, kind[:-2], (*path, str(dig(item, "name", default=index))))
    elif kind in _SCALARS:
        if type(value) not in _SCALARS[kind][0]:
            yield _wrong(path, value, _SCALARS[kind][1])
    elif kind == "quantity":
        yield from _quantity_faults(value, path)
    elif kind == "label":
        if not re.fullmatch(_LABEL_KEY, path[-1], re.ASCII):
            yield Fault(path, f"is not a label's name. {_LABEL_RULE}")
        elif not isinstance(value, str):
            yield _wrong(path, value, "text, in quotes")
        elif not re.fullmatch(f"{_LABEL_VALUE}?", value, re.ASCII):
            yield Fault(path, f"got {value[:80]!r}, which no label can be. {_LABEL_RULE}")
    elif not isinstance(value, dict):
        yield _wrong(path, value, "a map")
    elif kind in _MAPS:
        for key, item in value.items():
            yield from _faults(item, _MAPS[kind], (*path, key))
    else:
        yield from _object_faults(value, kind, path)


def _object_faults(value: KubeObject, kind: str, path: Steps) -> Iterator[Fault]:
    fields = pod_types()[kind]
    for key, item in value.items():
        choices = _CHOICES.get((kind, key))
        if key not in fields:
            yield Fault((*path, key), f"unknown field. {suggest(key, fields)}", malformed=False)
        elif choices and item not in choices:
            yield Fault((*path, key), f"got {item!r}. {suggest(str(item), filter(None, choices))}")
        else:
            yield from _faults(item, fields[key][0], (*path, key))
    for key, (_, required) in fields.items():
        if required and key not in value:
            yield Fault((*path, key), "is required. Set it.")
    if kind == "Container" and "image" not in value:
        advice = "has no image, so it is a new container. Name `main`, or give it an `image`."
        yield Fault(path, advice)


def _quantity_faults(value: Any, path: Steps) -> Iterator[Fault]:
    try:
        amount = quantity(value)
    except ValueError as error:
        yield Fault(path, str(error))
        return
    if "/" in path[-1] and amount % 1:
        yield _wrong(path, value, "a whole number of devices")


def _wrong(path: Steps, value: Any, expected: str) -> Fault:
    shown = {dict: "a map", list: "a list"}.get(type(value)) or repr(value)[:80]
    return Fault(path, f"got {shown}. Give {expected}.")


def _requests_above_limits(spec: KubeObject) -> Iterator[Fault]:
    for container in containers_of(spec):
        requests = dig(container, "resources", "requests", default={})
        for name, limit in dig(container, "resources", "limits", default={}).items():
            if name in requests and quantity(requests[name]) > quantity(limit):
                yield Fault(
                    ("containers", container["name"], "resources"),
                    f"the request for {name}, {requests[name]}, is above its limit, {limit}. "
                    "Set both.",
                    malformed=False,
                )
