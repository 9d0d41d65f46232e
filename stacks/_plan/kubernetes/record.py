"""A ConfigMap that says which stack owns a name, and which operators it installs and uses.

It is written before the operators, so it holds after a first update that failed, which leaves
no outputs. Other stacks read it too.
"""

from dataclasses import dataclass

from ....components._names import metadata
from ....kube import _labels as labels
from ....kube._objects import KubeObject, labels_of

RECORD_LABELS = {labels.ROLE: "record"}
RECORD_SELECTOR = f"{labels.ROLE}=record"


@dataclass(frozen=True)
class Record:
    stack: str
    name: str
    namespace: str
    uses: list[str]
    installs: list[str]
    retains: list[str]


def read_record(item: KubeObject) -> Record:
    data = item.get("data", {})
    operators = [
        data.get(key, "").replace(",", " ").split() for key in ("uses", "installs", "retains")
    ]
    name = labels_of(item).get(labels.NAME, "")
    return Record(data.get("stack", ""), name, item["metadata"]["namespace"], *operators)


def record_object(record: Record) -> KubeObject:
    fields = metadata(f"{record.name}-record", record.namespace, record.name)
    fields["labels"] |= RECORD_LABELS
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": fields,
        "data": {
            "stack": record.stack,
            "uses": ",".join(record.uses),
            "installs": ",".join(record.installs),
            "retains": ",".join(record.retains),
        },
    }
