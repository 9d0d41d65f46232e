"""Helm charts for the stand-ins: a CRD that accepts any spec, and a pod that stands for it."""

from pathlib import Path

from ...inputs._yaml import to_yaml
from ...kube._client import Kind
from ...kube._objects import KubeObject
from . import STAND_INS
from .base import STAND_IN_LABEL, deployment


def write_chart(folder: Path, operator: str, version: str) -> Path:
    """The chart that takes the place of that operator's."""
    stand_in = next(item for item in STAND_INS if item.name == operator)
    chart = folder / f"{operator}-{version}"
    manager = {
        "name": "manager",
        "image": f"stand-in/{operator}:{version}",
        "env": [{"name": "VALUES", "value": "{{ toJson .Values | b64enc }}"}],
    }
    pod = {"spec": {"containers": [manager]}}
    workload = deployment(f"{operator}-operator", {STAND_IN_LABEL: operator}, 1, pod, {})
    workload["metadata"]["labels"] = {"helm.sh/chart": "{{ .Chart.Name }}-{{ .Chart.Version }}"}
    files = {
        "Chart.yaml": {"apiVersion": "v2", "name": operator, "version": version},
        "crds/crd.yaml": open_crd(stand_in.kind, stand_in.keyed_lists),
        **{f"crds/{kind.kind}.yaml": _scalable(kind) for kind in stand_in.other_kinds},
        "templates/operator.yaml": workload,
    }
    for name, content in files.items():
        (chart / name).parent.mkdir(parents=True, exist_ok=True)
        (chart / name).write_text(to_yaml(content))
    return chart


def _scalable(kind: Kind) -> KubeObject:
    crd = open_crd(kind)
    crd["spec"]["versions"][0]["subresources"]["scale"] = {
        "specReplicasPath": ".spec.replicas",
        "statusReplicasPath": ".status.replicas",
        "labelSelectorPath": ".status.selector",
    }
    return crd


def open_crd(kind: Kind, keyed_lists: tuple[str, ...] = ()) -> KubeObject:
    """A CRD that accepts any spec."""
    group, version = kind.api_version.split("/")
    plural = kind.path().rpartition("/")[2]
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    item = {**anything, "required": ["name"], "properties": {"name": {"type": "string"}}}
    keyed = {
        "type": "array",
        "items": item,
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["name"],
    }
    spec = {**anything, "properties": dict.fromkeys(keyed_lists, keyed)}
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": {**anything, "properties": {"spec": spec}}},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind.kind, "plural": plural},
            "versions": [served],
        },
    }
