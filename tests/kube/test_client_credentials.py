"""A kubeconfig's credential plugin, as EKS and GKE use one. A wait outlasts its tokens."""

import json
import sys

import pytest

from kimi_serving.kube._client import Client, ClusterError
from kimi_serving.rehearsal._web import Handler, Server

PLUGIN = """
import json, pathlib, sys
status = json.loads(pathlib.Path(sys.argv[1]).read_text())
version = "client.authentication.k8s.io/v1beta1"
print(json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status}))
"""
LAPSED, LASTING = "2020-01-01T00:00:00Z", "2999-01-01T00:00:00Z"


class _EchoCredential(Handler):
    def do_GET(self):
        credential = self.headers.get("Authorization")
        self.reply(200 if credential else 401, credential or {"message": "Unauthorized"})


@pytest.fixture
def status_file(tmp_path):
    return tmp_path / "status.json"


@pytest.fixture
def kubeconfig(status_file):
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1beta1",
        "command": sys.executable,
        "args": ["-c", PLUGIN, str(status_file)],
    }
    server = Server(("127.0.0.1", 0), _EchoCredential).start()
    content = {
        "current-context": "eks",
        "contexts": [{"name": "eks", "context": {"cluster": "eks", "user": "eks"}}],
        "clusters": [{"name": "eks", "cluster": {"server": server.url}}],
        "users": [{"name": "eks", "user": {"exec": plugin}}],
    }
    yield json.dumps(content)
    server.stop()


def test_the_plugin_runs_again_only_once_its_token_has_lapsed(kubeconfig, status_file):
    def issue(token, expiry):
        status_file.write_text(json.dumps({"token": token, "expirationTimestamp": expiry}))

    issue("first", LAPSED)
    client = Client(kubeconfig)
    assert client.request("GET", "/api") == "Bearer first"
    issue("second", LASTING)
    assert client.request("GET", "/api") == "Bearer second"
    issue("third", LASTING)
    assert client.request("GET", "/api") == "Bearer second"


def test_a_plugin_that_fails_is_a_refusal(kubeconfig):
    with pytest.raises(ClusterError, match="Unauthorized"):
        Client(kubeconfig).request("GET", "/api")
