"""What the cluster checks look at: the plan, the cluster, and the change between them."""

from dataclasses import dataclass

from ....components._engine.workload import PodGroup, replicas_in
from ....kube import _labels as labels
from ....kube._client import Kind
from ....kube._engines import engine_of
from ....kube._facts import Facts
from ....kube._objects import KubeObject, is_deleting, labels_of, values_under
from ..._change.deployed import Deployed
from ..._plan.base import Outputs
from ..._plan.kubernetes.record import Record
from .context import CANARY, CheckContext


@dataclass(frozen=True)
class ClusterState:
    context: CheckContext
    facts: Facts
    previous: Outputs

    @property
    def deployed(self) -> Deployed:
        plan = self.context.plan
        return self.facts.once(("deployed", id(plan)), lambda: Deployed(plan, self.facts))

    def get(self, kind: Kind, name: str) -> KubeObject | None:
        """An object of the stack's namespace."""
        return self.facts.get(kind, name, self.context.namespace)

    def other_records(self) -> list[Record]:
        own = self.deployed.own_records()
        return [item for item in self.deployed.records() if item not in own]

    def engine_pods(self, role: str | None = None) -> list[KubeObject]:
        canary = self.context.plan.canary

        def role_of(pod: KubeObject) -> str:
            is_canary = canary and engine_of(pod) == canary.workload.name
            return (CANARY if is_canary else "") + labels_of(pod).get(labels.ROLE, "")

        pods = [pod for pod in self.deployed.own_pods() if engine_of(pod) and not is_deleting(pod)]
        return [pod for pod in pods if role in (None, role_of(pod))]

    def is_current(self, pod: KubeObject, group: PodGroup) -> bool:
        """Whether the update leaves this pod running."""
        return pod["metadata"]["namespace"] == self.context.namespace and all(
            labels_of(pod).get(key) == group.labels[key] for key in (labels.ENGINE, labels.REVISION)
        )

    def starts_pods(self, group: PodGroup) -> bool:
        """False where the live engine asks for these pods already, whether or not they run."""
        kind = Kind.of(self.context.plan.workload.engine)
        spec = (self.get(kind, group.labels[labels.ENGINE]) or {}).get("spec", {})
        if group.labels[labels.REVISION] not in values_under(spec, labels.REVISION):
            return True
        asked = replicas_in(spec, group.labels[labels.ROLE])
        return asked is not None and asked < group.replicas

    def pods_kept_for_blue_green(self) -> list[KubeObject]:
        """Those of the old engines, which go only once the whole new one serves."""
        plan, deployed = self.context.plan, self.deployed
        if self.context.settings.rollout.strategy != "blueGreen" or not plan.tracks:
            return []
        serving = [engine for engine in deployed.running.serving if all(engine.ready.values())]
        old = {engine.name for engine in serving} - {plan.workload.name}
        return [pod for pod in self.engine_pods() if deployed.key_of_pod(pod) in old]
