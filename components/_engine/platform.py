"""What a platform's folder provides. No other code asks which platform it is dealing with."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from ...kube._objects import KubeObject
from ...recipes._problems import Problem
from ...recipes._schema import Gpu
from .._jobs import JobSettings
from .args import EngineArgs
from .workload import Workload

if TYPE_CHECKING:
    import pulumi

    from .._cluster import Cluster
    from .._resources import Ready
    from .resource import Engine

Args = TypeVar("Args", bound=EngineArgs)


@dataclass(frozen=True)
class PlatformInputs:
    """What a platform may need beyond `EngineArgs`."""

    gpu: Gpu
    options: Mapping[str, Any]
    """The recipe's `options`."""
    settings: Mapping[str, Any]
    """What the user set of the platform's own `config_keys`. A secret shows as True."""
    jobs: JobSettings


@dataclass(frozen=True)
class Wiring:
    """Where a platform's component goes in the update."""

    cluster: "Cluster"
    opts: "pulumi.ResourceOptions"
    after: Sequence["Ready"]
    """The operators and the weights."""
    namespace_ready: "Ready"
    secrets: Mapping[str, "pulumi.Input[str]"]
    """Those of its `config_keys` that are secret."""


class Platform(ABC, Generic[Args]):
    name: ClassVar[str]
    has_frontend: ClassVar[bool] = True
    config_keys: ClassVar[tuple[str, ...]] = ()
    """Top-level stack config keys that only this platform can use."""
    unusable_role_keys: ClassVar[Mapping[str, str]] = {}
    """Keys under `workers` that it cannot honour, with the reason."""
    derived_flags: ClassVar[Mapping[str, str]] = {}
    """Flags that it sets itself, with the config key to use instead."""

    @abstractmethod
    def configure(self, common: EngineArgs, inputs: PlatformInputs) -> Args:
        """Its own args. Raises `Refused`."""

    @abstractmethod
    def render(self, args: Args) -> Workload: ...

    def objects(self, args: Args) -> list[KubeObject]:
        """Everything that `deploy` creates."""
        return self.render(args).objects()

    def operators(self, args: Args) -> dict[str, dict[str, Any]]:
        """The operators that it needs, each with the Helm values that it needs of it."""
        return {}

    def problems(self, args: Args, workload: Workload) -> list[Problem]:
        """What its controllers would choke on, read from the finished objects."""
        return []

    @abstractmethod
    def deploy(self, name: str, args: Args, wiring: Wiring) -> "Engine":
        """Create its component. Only this may import Pulumi."""
