"""The stack as the cluster has it now. Worked out from live objects, so it needs no state."""

from dataclasses import dataclass

from ....components._engine.workload import PodGroup, is_side_by_side, replicas_in
from ....kube import _labels as labels
from ....kube._client import CONFIG_MAP, POD, SERVICE, ClusterError, Kind
from ....kube._engines import engine_of, selected_by
from ....kube._facts import Facts
from ....kube._objects import KubeObject, is_deleting, is_finished, labels_of, name_of, values_under
from ..._plan.base import Outputs
from ..._plan.kubernetes.record import RECORD_SELECTOR, Record, read_record
from .context import CANARY, CheckContext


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
        if stack.state and record.id:
            return record.id == stack.state.id
        if stack.state and stack.state.uids is not None:
            return record.uid in stack.state.uids
        return record.stack == stack.identity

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
        canary = self.context.plan.canary

        def role_of(pod: KubeObject) -> str:
            is_canary = canary and engine_of(pod) == canary.workload.name
            return (CANARY if is_canary else "") + labels_of(pod).get(labels.ROLE, "")

        pods = [pod for pod in self.own_pods() if engine_of(pod) and not is_deleting(pod)]
        return [pod for pod in pods if role in (None, role_of(pod))]

    def selected(self) -> list[str | None]:
        """The engines that take requests now: the stable one, and the canary."""
        endpoint = self.context.plan.endpoint
        return [selected_by(self.get(SERVICE, n)) for n in (endpoint.name, endpoint.canary_name)]

    def scaled_counts(self) -> dict[str, int]:
        """For each role that a scaler owns, the replicas that it keeps through the update."""
        counts, plan = {}, self.context.plan
        for scaler in plan.scalers:
            pods = [p for p in self.engine_pods(scaler.role) if engine_of(p) == self.selected()[0]]
            now = len(pods) // plan.engine.roles[scaler.role].node_count
            counts[scaler.role] = min(max(now, scaler.settings.min), scaler.settings.max)
        return counts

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

    def engine_object(self, pod: KubeObject) -> KubeObject | None:
        """The pod's engine, unless that is of another kind than the planned one."""
        kind = Kind.of(self.context.plan.workload.engine)
        return self.facts.get(kind, labels_of(pod)[labels.ENGINE], pod["metadata"]["namespace"])

    def is_replaced(self, pod: KubeObject) -> bool:
        plan = self.context.plan
        planned = [track.workload.name for track in plan.tracks or [plan]]
        return pod["metadata"]["namespace"] != plan.namespace or engine_of(pod) not in planned

    def abandoned_engines(self) -> set[str]:
        """Those that a failed update left beside the one that serves. They go first, for room."""
        plan = self.context.plan
        others = {
            engine_of(pod)
            for pod in self.engine_pods()
            if self.is_replaced(pod) and (plan.is_side_by_side or is_side_by_side(engine_of(pod)))
            # After a rename, the Service that selects them has another name.
            if (pod["metadata"]["namespace"], labels_of(pod)[labels.NAME])
            == (plan.namespace, plan.name)
        }
        engines = [track.workload.engine for track in plan.tracks]
        if not others or all(self.get(Kind.of(engine), name_of(engine)) for engine in engines):
            return set()
        return others - set(self.selected())

    def lingering_pods(self) -> list[KubeObject]:
        """Pods of an old engine that Pulumi deletes only once the new one runs."""
        beside, abandoned = self.context.plan.is_side_by_side, self.abandoned_engines()
        return [
            pod
            for pod in self.engine_pods()
            if self.is_replaced(pod) and engine_of(pod) not in abandoned
            if beside or is_side_by_side(engine_of(pod)) or not self.engine_object(pod)
        ]
