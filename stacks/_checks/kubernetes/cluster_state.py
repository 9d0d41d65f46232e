"""The stack as the cluster has it now. Worked out from live objects, so it needs no state."""

from dataclasses import dataclass

from ....components._engine.workload import PodGroup
from ....kube import _labels as labels
from ....kube._client import CONFIG_MAP, POD, ClusterError, Kind
from ....kube._facts import Facts
from ....kube._objects import KubeObject, is_deleting, is_finished, labels_of, name_of
from ..._plan.base import Outputs
from ..._plan.kubernetes.record import RECORD_SELECTOR, Record, read_record
from .context import CheckContext


@dataclass(frozen=True)
class ClusterState:
    context: CheckContext
    facts: Facts
    previous: Outputs

    def get(self, kind: Kind, name: str) -> KubeObject | None:
        """An object of the stack's namespace."""
        return self.facts.get(kind, name, self.context.namespace)

    def records(self) -> list[Record]:
        """Every stack's record, or failing the right to that, those of this namespace."""
        try:
            maps = self.facts.all(CONFIG_MAP, labels=RECORD_SELECTOR)
        except ClusterError as error:
            if error.status != 403:
                raise
            maps = self.facts.all(CONFIG_MAP, self.context.namespace, RECORD_SELECTOR)
        return [read_record(item) for item in maps]

    def is_own(self, record: Record) -> bool:
        """By the id in Pulumi's state. Without the state, only the project and name can tell."""
        stack = self.context.plan.stack
        if stack.state is None:
            return record.stack == stack.identity
        return record.id == stack.state.id if record.id else record.uid in stack.state.uids

    def own_records(self) -> list[Record]:
        """More than one after a rename that did not finish."""
        own = list(filter(self.is_own, self.records()))
        place = (self.context.namespace, self.context.name)
        here = next((item for item in own if (item.namespace, item.name) == place), None)
        return [item for item in own if not (here and here.id and item.id not in (None, here.id))]

    def other_records(self) -> list[Record]:
        own = self.own_records()
        return [item for item in self.records() if item not in own]

    def own_pods(self) -> list[KubeObject]:
        """Those of its engine and of its Jobs, with those that are on their way out."""
        return [
            pod
            for record in self.own_records()
            for pod in self.facts.all(POD, record.namespace, f"{labels.NAME}={record.name}")
            if not is_finished(pod)
        ]

    def engine_pods(self, role: str | None = None) -> list[KubeObject]:
        return [
            pod
            for pod in self.own_pods()
            if labels.ENGINE in labels_of(pod)
            and role in (None, labels_of(pod).get(labels.ROLE))
            and not is_deleting(pod)
        ]

    def is_current(self, pod: KubeObject, group: PodGroup) -> bool:
        """Whether the update leaves this pod running."""
        return pod["metadata"]["namespace"] == self.context.namespace and all(
            labels_of(pod).get(key) == group.labels[key] for key in (labels.ENGINE, labels.REVISION)
        )

    def engine_of(self, pod: KubeObject) -> KubeObject | None:
        """The pod's engine, unless that is of another kind than the planned one."""
        kind = Kind.of(self.context.plan.workload.engine)
        return self.facts.get(kind, labels_of(pod)[labels.ENGINE], pod["metadata"]["namespace"])

    def is_replaced(self, pod: KubeObject) -> bool:
        engine = (pod["metadata"]["namespace"], labels_of(pod)[labels.ENGINE])
        return engine != (self.context.namespace, name_of(self.context.plan.workload.engine))

    def lingering_pods(self) -> list[KubeObject]:
        """Pods of an engine of another kind: Pulumi deletes that only once the new one runs."""
        return [
            pod for pod in self.engine_pods() if self.is_replaced(pod) and not self.engine_of(pod)
        ]
