"""An object is absent only if the API server itself says so."""

import pytest

from kimi_serving.kube._client import CRD, NAMESPACE, NODE, Client, ClusterError, Kind
from kimi_serving.kube._facts import Facts
from tests.mocks.busy_api_server import BusyApiServer
from tests.support import eventually

# The last is also what the API server says of a group that it does not serve.
PAGES = [b"<html><h1>404 Not Found</h1></html>", {"message": "no Route"}, b"404 page not found\n"]


@pytest.mark.parametrize("page", PAGES, ids=["html", "json", "text"])
def test_one_404_from_a_proxy_is_tried_again(cluster, page):
    for path, read in (
        ("/kube-system", lambda facts: facts.get(NAMESPACE, "kube-system")),
        ("/nodes", lambda facts: facts.all(NODE)),
        ("/apis/apps?", lambda facts: facts.has_group("apps")),
        ("/apis/apps/v1?", lambda facts: facts.serves(Kind("apps/v1", "Deployment"))),
        ("/clusterroles", lambda f: f.all(Kind("rbac.authorization.k8s.io/v1", "ClusterRole"))),
    ):
        with BusyApiServer(cluster.client, path, 404, times=1, page=page) as proxy:
            assert read(Facts(Client(proxy.kubeconfig))), path


def test_a_proxy_that_keeps_answering_404_is_an_error(cluster):
    with BusyApiServer(cluster.client, "/", 404, retry_after=600, page=PAGES[0]) as proxy:
        client = Client(proxy.kubeconfig)
        for call in (
            lambda: client.get(NAMESPACE, "kube-system"),
            lambda: client.delete(NAMESPACE, "any"),
            lambda: Facts(client).has_group("apps"),
        ):
            with pytest.raises(ClusterError, match="not from the API server"):
                call()


def test_what_the_api_server_lacks_is_absent(cluster):
    facts = Facts(cluster.client)
    assert facts.get(NAMESPACE, "absent") is None
    assert not facts.has_group("absent.example.com")
    for version in ("absent.example.com/v1", "apps/v9", "apps/v1", "v1"):
        kind = Kind(version, "Absent")
        assert not facts.serves(kind) and facts.all(kind) == facts.all(kind, "default") == []
        assert facts.get(kind, "it", "default") is None
        cluster.client.delete(kind, "it", "default")


def test_a_kind_that_a_served_custom_group_lacks_is_absent(cluster):
    schema = {"openAPIV3Schema": {"type": "object"}}
    spec = {
        "group": "found.example.com",
        "scope": "Namespaced",
        "names": {"kind": "Thing", "plural": "things"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    name = "things.found.example.com"
    cluster.client.apply(
        {"apiVersion": CRD.api_version, "kind": CRD.kind, "metadata": {"name": name}, "spec": spec}
    )
    eventually(lambda: Facts(cluster.client).has_crd(name))
    assert cluster.client.get(Kind("found.example.com/v1", "Thing"), "it", "default") is None
    assert cluster.client.get(Kind("found.example.com/v1", "Absent"), "it", "default") is None
    cluster.client.delete(CRD, name)
