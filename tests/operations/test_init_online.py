"""`init` through the real client and checks, against a read-only stand-in for the API server."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kimi_serving.operations._init.stack import init_stack
from kimi_serving.stacks._config.stack import stack_file_config
from tests.support import K26

ROOM = {"cpu": "144", "memory": "2Ti", "ephemeral-storage": "4Ti", "pods": "110"}
NODE = {
    "metadata": {"name": "a", "labels": {"nvidia.com/gpu.product": "NVIDIA-H200"}},
    "spec": {},
    "status": {
        "allocatable": {**ROOM, "nvidia.com/gpu": "8"},
        "conditions": [{"type": "Ready", "status": "True"}],
    },
}
CLASS = {"metadata": {"name": "nfs", "creationTimestamp": ""}, "provisioner": "nfs.csi.k8s.io"}
OPERATOR = {
    "metadata": {
        "name": "a",
        "namespace": "a",
        "labels": {"helm.sh/chart": "dynamo-operator-1.7.0"},
    },
    "spec": {"template": {"spec": {"containers": [{"name": "a", "image": "a"}]}}},
}
DYNAMO = {"name": "dynamographdeployments", "kind": "DynamoGraphDeployment"}


def listing(*items):
    return {"metadata": {}, "items": items}


@pytest.fixture
def answers(tmp_path, monkeypatch):
    """Path to its answer, or to a status."""
    served = {
        "/version": {},
        "/api": {},
        "/api/v1/nodes": listing(NODE),
        "/api/v1/pods": listing(),
        "/apis/storage.k8s.io/v1/storageclasses": listing(CLASS),
        "/apis/apps/v1/deployments": listing(OPERATOR),
        "/apis/nvidia.com": {"versions": [{"groupVersion": "nvidia.com/v1beta1"}]},
        "/apis/nvidia.com/v1beta1": {"resources": [DYNAMO]},
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = served.get(self.path.partition("?")[0], 404)
            self.send_response(answer if isinstance(answer, int) else 200)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    kubeconfig = {
        "current-context": "eu-1",
        "contexts": [{"name": "eu-1", "context": {"cluster": "a"}}],
        "clusters": [
            {"name": "a", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}
        ],
    }
    (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    yield served
    server.shutdown()
    server.server_close()


def errors_of(written):
    return [str(problem) for problem in written.problems if problem.severity == "error"]


def test_it_needs_no_flag(answers, tmp_path):
    assert errors_of(init_stack("prod", {}, False, tmp_path)) == []
    assert stack_file_config(tmp_path / "Pulumi.prod.yaml") == {
        **K26,
        "cluster": {"context": "eu-1"},
        "cache": {"storageClass": "nfs"},
        "operators": {"dynamo": {"install": False}},
    }


def test_it_says_when_the_cluster_cannot_run_the_stack(answers, tmp_path):
    written = init_stack("prod", {"gpu": "mi355x"}, False, tmp_path)
    assert "amd.com/gpu" in "".join(errors_of(written))
    assert "Pulumi.prod.yaml" in written.files


def test_it_goes_on_without_the_right_to_list_nodes(answers, tmp_path):
    answers["/api/v1/nodes"] = 403
    written = init_stack("prod", {"model": "kimi-k3"}, False, tmp_path)
    assert any("nodes could not be read" in note for note in written.notes)
    assert stack_file_config(tmp_path / "Pulumi.prod.yaml")["gpu"] == "mi355x"
