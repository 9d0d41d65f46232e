"""The embedded cluster, behind a resource whose outputs only an update knows, as a cloud's are."""

import os
from pathlib import Path
from typing import Any

import pulumi
from pulumi import dynamic


class Reader(dynamic.ResourceProvider):
    def create(self, props: dict[str, Any]) -> dynamic.CreateResult:
        kubeconfig = Path(os.environ["KUBECONFIG"]).read_text()
        return dynamic.CreateResult("embedded", {"kubeconfig": kubeconfig, "disks": "standard"})


class Embedded(dynamic.Resource):
    kubeconfig: pulumi.Output[str]
    disks: pulumi.Output[str]


def create_cluster() -> tuple[pulumi.Output[Any], dict[str, Any], list[pulumi.Resource]]:
    secret = pulumi.ResourceOptions(additional_secret_outputs=["kubeconfig"])
    cluster = Embedded(Reader(), "cluster", {"kubeconfig": None, "disks": None}, secret)
    settings = {"model": "smollm2", "gpu": "cpu", "cache": {"storageClass": cluster.disks}}
    return cluster.kubeconfig, settings, [cluster]
