"""Every target's objects pass a strict server-side dry run, with the vendors' real CRDs."""

import copy

import pytest
import yaml

from kimi_serving.components._cache.args import namespace_object
from kimi_serving.kube._client import CRD, ClusterError
from kimi_serving.kube._objects import is_true, name_of
from kimi_serving.rehearsal._embedded import EmbeddedCluster
from tests.support import (
    GB300_PD,
    INFERA,
    K26,
    KUBERNETES_TARGETS,
    NIM_H20,
    config_for,
    eventually,
    plan_of,
    target_id,
    vendor_folder,
)

pytestmark = pytest.mark.e2e


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """A cluster of its own, since the stand-ins' charts bring CRDs that accept anything."""
    files = sorted((vendor_folder() / "crds").glob("*.yaml"))
    files.append(vendor_folder() / "addons" / "scaledobjects.yaml")
    cluster = EmbeddedCluster(tmp_path_factory.mktemp("crds") / "cluster").start()
    try:
        for file in files:
            crd = yaml.load(file.read_text(), yaml.CSafeLoader)
            # With no operator there is no conversion webhook, so store the version that we write.
            if crd["spec"].pop("conversion", None) and len(crd["spec"]["versions"]) > 1:
                for version in crd["spec"]["versions"]:
                    version["storage"] = version["name"] == "v1beta1"
            cluster.client.request("POST", CRD.path(), crd)
            eventually(
                lambda crd=crd: is_true(cluster.client.get(CRD, name_of(crd)), "Established")
            )
        cluster.client.apply(namespace_object("dry"))
        yield cluster.client
    finally:
        cluster.stop()


def _dry_run(client, item):
    return client.apply(item, dryRun="All", fieldValidation="Strict")


@pytest.mark.parametrize("target", KUBERNETES_TARGETS, ids=target_id)
def test_the_server_accepts_every_object_and_every_pod(client, target):
    plan = plan_of(config_for(target), namespace="dry")
    documents = copy.deepcopy(plan.documents())
    for item in documents:
        if ".dockerconfigjson" in item.get("stringData", {}):
            item["stringData"][".dockerconfigjson"] = "{}"
        assert name_of(_dry_run(client, item)) == name_of(item)
    # A CRD checks a pod's fields, and only the built-in kinds check their values.
    for group in plan.workload.groups:
        template = {"metadata": {"labels": group.labels}, "spec": group.spec}
        metadata = {"name": group.role, "namespace": "dry"}
        _dry_run(
            client,
            {"apiVersion": "v1", "kind": "PodTemplate", "metadata": metadata, "template": template},
        )


def test_the_dry_run_rejects_a_misspelt_field(client):
    engine = plan_of(INFERA, namespace="dry").workload.engine
    engine["spec"]["services"]["worker"]["extraPodSpec"]["nodeSelectr"] = {"a": "b"}
    with pytest.raises(ClusterError, match="nodeSelectr"):
        _dry_run(client, engine)


@pytest.mark.parametrize(
    "config",
    [GB300_PD, NIM_H20, {**K26, "platform": "kubernetes", "engine": "vllm"}],
    ids=["adapter", "leader-worker-set", "deployment"],
)
def test_kedas_crd_accepts_the_scaled_objects(client, config):
    window = {"start": "0 6 * * *", "end": "0 19 * * *", "replicas": 3}
    workers = {"autoscaling": {"max": 4, "requests": 16, "schedule": [window]}}
    plan = plan_of(config, namespace="dry", monitoring={"namespace": "watch"}, workers=workers)
    scaled = [item for item in plan.documents() if item["kind"] == "ScaledObject"]
    assert len(scaled) == len(plan.engine.workers)
    _dry_run(client, plan.workload.engine)
    for item in scaled:
        assert _dry_run(client, item)["spec"]["triggers"] == item["spec"]["triggers"]
    scaled[0]["spec"]["maxReplicas"] = 4
    with pytest.raises(ClusterError, match="maxReplicas"):
        _dry_run(client, scaled[0])
