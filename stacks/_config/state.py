"""What Pulumi's state says about a stack, beyond its outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...components._weights.history import DownloadHistory
from ...kube._objects import KubeObject

STACK_ID = "stackId"


@dataclass(frozen=True)
class StackState:
    id: str
    """Random, and kept in the state. It tells two stacks of one project and name apart."""
    uids: frozenset[str] | None = None
    """Of its Kubernetes objects, where they can be read. A record with no id is known by that."""
    namespace: str | None = None
    """Where its first record is, if it has got as far as writing one."""
    records: Mapping[str, KubeObject] = field(default_factory=dict)
    """By what the names of their resources add to the component's. A rename makes a second."""
    engines: Sequence[KubeObject] = ()
    cluster_id: str | None = None
    coreweave_owner: str | None = None
    """The mark of its CoreWeave ids, which must not change once there are some."""
    first_component_name: str | None = None
    """What its `KimiServing` was first deployed as, before any alias."""
    helm_releases: frozenset[str] | None = None
    """The names of those that its `KimiServing` manages, where they can be read."""
    download: DownloadHistory = field(default_factory=DownloadHistory)
    canary_download: DownloadHistory = field(default_factory=DownloadHistory)
    outputs: Mapping[str, Any] = field(default_factory=dict)
    """Those that its `KimiServing` registered. Only the component package registers them all."""
