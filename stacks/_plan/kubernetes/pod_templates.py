"""Validates pod specs, and ties each fault to the config key that caused it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ....components._engine.pods import config_key
from ....components._engine.workload import PodGroup
from ....inputs._problems import Problem
from ....kube._objects import KubeObject
from ....kube._pod_schema import spec_errors
from ..._config.settings import TypedKeys


@dataclass(frozen=True)
class PodTemplate:
    """The pods of one role, of one of our Jobs, or of the proxy."""

    key: str
    """The section of stack config that changes them."""
    role: str
    spec: KubeObject
    injected_env: Sequence[str] = ()


def role_templates(groups: Iterable[PodGroup]) -> list[PodTemplate]:
    return [PodTemplate(config_key(g.role), g.role, g.spec, g.injected_env) for g in groups]


def pod_problems(typed: TypedKeys, pods: Iterable[PodTemplate]) -> Iterator[Problem]:
    """A malformed spec cannot work at all, so its problem names no check to skip."""
    for pod in pods:
        for fault in spec_errors(pod.spec):
            check = None if fault.malformed else "fields"
            yield Problem(_key(typed, pod, fault.path), fault.message, check=check)


def _key(typed: TypedKeys, pod: PodTemplate, path: tuple[str, ...]) -> str:
    """Under `patch`, unless the user set it through one of the role's own keys."""
    own = path[2:] if path[:2] == ("containers", "main") else path
    if own[:1] in (("resources",), ("env",), ("nodeSelector",), ("tolerations",)):
        key = typed.role_key(pod.key, ".".join(own))
        if key in typed:
            return key
    if pod.key == "jobs":
        return ".".join(("jobs", *own))
    return ".".join((typed.role_key(pod.key, f"patch.{path[0]}"), *path[1:]))
