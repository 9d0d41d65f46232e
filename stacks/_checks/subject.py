"""What the checks look at: a plan's finished objects, and the keys that the user typed."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ...components._engine.pods import config_key
from ...components._engine.workload import PodGroup, Workload
from ...components._pod_parts import patched
from ...kube import _labels as labels
from ...kube._objects import KubeObject, labels_of, name_of
from ...kube._scheduling import REQUIRED, node_terms
from ...recipes._problems import Problem

if TYPE_CHECKING:
    from .._kubernetes.plan import KubernetesPlan


@dataclass(frozen=True)
class PodKind:
    """The pods of one role, of one of our Jobs, or of the proxy."""

    key: str
    """The section of stack config that changes them."""
    role: str
    spec: KubeObject
    injected_env: Sequence[str] = ()


class Subject:
    def __init__(self, plan: "KubernetesPlan") -> None:
        self.plan = plan
        self.settings = plan.stack.settings
        self.name = plan.basis.name
        self.namespace = plan.basis.namespace
        self.typed = list(leaves(self.settings.given()))
        self.groups = [_for_every_rank(group, plan.workload) for group in plan.workload.groups]
        self.running_groups = [] if self.settings.paused else self.groups
        self.workers = [group for group in self.groups if group.role != "frontend"]
        self.roles = [
            PodKind(config_key(group.role), group.role, group.spec, group.injected_env)
            for group in self.groups
        ]

    @functools.cached_property
    def documents(self) -> list[KubeObject]:
        """Some are made from the roles' pod specs, so those are checked before this is read."""
        return self.plan.documents()

    @functools.cached_property
    def helpers(self) -> list[PodKind]:
        workloads = [*self.of_kind("Job"), *self.of_kind("Deployment")]
        return [
            PodKind("jobs", role, template["spec"])
            for template in (item["spec"]["template"] for item in workloads)
            if labels.ENGINE not in labels_of(template)
            # Pulling images ahead never fails an update.
            and (role := labels_of(template).get(labels.ROLE, "")) != "pre-pull"
        ]

    @property
    def pods(self) -> list[PodKind]:
        return [*self.roles, *self.helpers]

    @property
    def running_pods(self) -> list[PodKind]:
        return self.helpers if self.settings.paused else self.pods

    def of_kind(self, kind: str) -> list[KubeObject]:
        return [item for item in self.documents if item["kind"] == kind]

    def created(self, kind: str, name: str) -> KubeObject | None:
        """That object, if the stack creates it."""
        return next((item for item in self.of_kind(kind) if name_of(item) == name), None)

    def key_of(self, value: str, otherwise: str) -> str:
        """Where the user typed `value`. `otherwise` is the key to name if they did not."""
        keys = [key for key, text in self.typed if text == value and "." in key]
        return next((key for key in keys if key.startswith(otherwise)), [*keys, otherwise][0])

    def role_key(self, section: str, path: str) -> str:
        """`path` under a role's section, or under `workers` if that is where it was typed."""
        shared = ["workers"] if section in ("prefill", "decode") else []
        for key in (f"{name}.{path}" for name in (section, *shared)):
            if any(f"{typed}.".startswith(f"{key}.") for typed, _ in self.typed):
                return key
        return f"{section}.{path}"


def _for_every_rank(group: PodGroup, workload: Workload) -> PodGroup:
    """A group's spec stands for all its pods, so it gets the nodes of a leader that has its own."""
    for leader in values_under(workload.engine, "leaderTemplate"):
        terms = [node_terms(leader["spec"]), node_terms(group.spec)]
        if terms[0] != terms[1] and all(isinstance(item, list) for item in terms):
            either = {REQUIRED: {"nodeSelectorTerms": [*terms[0], *terms[1]]}}
            return replace(group, spec=patched(group.spec, {"affinity": {"nodeAffinity": either}}))
    return group


def leaves(content: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each scalar, with its dotted key. The items of a list share the list's key."""
    if isinstance(content, dict):
        for key, value in content.items():
            yield from leaves(value, f"{path}.{key}" if path else str(key))
    elif isinstance(content, list):
        for value in content:
            yield from leaves(value, path)
    else:
        yield path, content


def values_under(content: Any, key: str) -> Iterator[Any]:
    """Every value under `key`, at any depth."""
    if isinstance(content, dict):
        if key in content:
            yield content[key]
        content = list(content.values())
    for child in content if isinstance(content, list) else ():
        yield from values_under(child, key)


def warning(key: str, message: str) -> Problem:
    return Problem(key, message, "warning")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def listed(names: Any, most: int = 8) -> str:
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more if names else "none"
