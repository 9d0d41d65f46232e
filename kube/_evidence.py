"""The evidence that a diagnosis may ask for."""

import functools
import time
from collections.abc import Sequence

from ._autoscalers import node_autoscaler
from ._client import CLAIM, POD, Client, ignoring
from ._events import Events, readable, seconds_of
from ._facts import Facts
from ._log_causes import Cause
from ._objects import KubeObject, name_of


class Evidence:
    """One look at a namespace. Beyond the pods it is given, it reads only what a doubt needs."""

    def __init__(self, client: Client, namespace: str, causes: Sequence[Cause] = ()) -> None:
        self.client = client
        self.namespace = namespace
        self.causes = causes
        self.events = Events(client, namespace)

    @functools.cached_property
    def neighbours(self) -> list[KubeObject]:
        return readable(self.client, POD, self.namespace)

    @functools.cached_property
    def claims(self) -> dict[str, KubeObject]:
        return {name_of(claim): claim for claim in readable(self.client, CLAIM, self.namespace)}

    @functools.cached_property
    def autoscaler(self) -> str | None:
        """What may add a node. Without the right to look, there may be one."""
        with ignoring(403):
            return node_autoscaler(Facts(self.client))
        return "any node autoscaler"


def overdue_seconds(pod: KubeObject) -> float:
    # The deletion timestamp is the end of the grace period.
    return time.time() - seconds_of(pod["metadata"]["deletionTimestamp"])


def eviction_of(pod: KubeObject) -> str:
    status = pod["status"]
    where = f"{name_of(pod)} on {pod['spec'].get('nodeName')}"
    return f"{where}: {status.get('reason')}: {status.get('message', '').strip()}"
