"""What the preview says a change costs is what the real update then does."""

import json
import re

import pytest
import yaml

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import POD, SERVICE
from kimi_serving.kube._objects import gpus_of, is_ready, labels_of
from kimi_serving.operations._check import check_file
from kimi_serving.stacks._config.secrets import Secret
from tests.e2e.changes import PLAIN
from tests.support import DEV, GB300, INFERA, INFERA_PD, eventually
from tests.user_cluster import UserCluster


class Observed:
    """What happens to the engine's pods from now on, replayed from the API server's own watch."""

    def __init__(self, cluster, namespace):
        self._client, self._namespace = cluster.client, namespace
        self._query = {"labelSelector": labels.ENGINE}
        page = self._client.request("GET", POD.path(namespace), query=self._query)
        self._version = page["metadata"]["resourceVersion"]
        self.before = {pod["metadata"]["uid"]: pod for pod in page["items"]}
        self._volumes = cluster.folder.part("volumes")
        self._revisions_before = self._revisions()

    def _revisions(self):
        return set(self._volumes.glob("*/kimi-serving/views/*"))

    def since(self):
        query = {**self._query, "watch": "1", "resourceVersion": self._version, "timeoutSeconds": 1}
        events = self._client.send("GET", POD.path(self._namespace), query=query).data.splitlines()
        pods, served = dict(self.before), []
        for event in map(json.loads, events):
            pods[event["object"]["metadata"]["uid"]] = event["object"]
            if event["type"] == "DELETED":
                del pods[event["object"]["metadata"]["uid"]]
            served.append(_roles(pod for pod in pods.values() if is_ready(pod)))
        old, new = _roles(self.before.values()), _roles(pods.values())
        return {
            "download": self._revisions() != self._revisions_before,
            "restarts": new & _roles(pod for uid, pod in self.before.items() if uid not in pods),
            "outage": bool(old) and any(not (old <= up or new <= up) for up in served),
            "gpus": tuple(sum(gpus_of(p["spec"]) for p in s.values()) for s in (self.before, pods)),
        }


def _roles(pods):
    return {labels_of(pod)[labels.ROLE] for pod in pods}


def stated(output):
    restarts = re.search(r"Restarts:(.*?)\n\s*(Starts|Stops|Outage):", output, re.DOTALL)[1]
    roles = re.findall(r"^\s+(\w+(?:, \w+)*): ", restarts, re.MULTILINE)
    return {
        "download": "Download: none" not in output,
        "restarts": set(re.findall(r"\w+", " ".join(roles))),
        "outage": "Outage: yes" in output,
        "gpus": tuple(map(int, re.search(r"GPUs: (\d+) -> (\d+)", output).groups())),
    }


@pytest.fixture
def update(cluster, rehearse):
    def run(config):
        stack = rehearse("cost", {**config, "namespace": "cost"})
        observed = Observed(cluster, "cost")
        output = stack.up()
        assert stated(output) == observed.since(), output
        return output

    return run


@pytest.mark.long
def test_five_kinds_of_change_cost_what_was_stated(update):
    config = {**INFERA, "hfToken": Secret("first")}
    assert "moonshotai/Kimi-K3@main, 1,560 GB" in update(config)

    config["workers"] = {"args": {"max-num-seqs": 64}}
    output = update(config)
    assert "worker: --max-num-seqs 128 -> 64" in output
    assert stated(output) == {
        "download": False,
        "restarts": {"frontend", "worker"},
        "outage": True,
        "gpus": (8, 8),
    }

    config["workers"]["replicas"] = 2
    assert "Starts: worker 1 -> 2 replicas" in update(config)

    config["weights"] = {"revision": "v2"}
    output = update(config)
    assert "worker: the weights' source or revision changes" in output
    assert "Outage: none, but less capacity" in output

    config["hfToken"] = Secret("second")
    assert "Restarts: none" in update(config)

    del config["workers"]
    assert "Stops: worker" in update(config | INFERA_PD)


@pytest.mark.long
def test_on_dynamo_an_option_in_a_file_then_a_new_name_on_a_full_cluster(update):
    config = {**GB300, "engine": "sglang"}
    update(config)
    config["workers"] = {"args": {"max-running-requests": 16}}
    assert "worker: --max-running-requests 32 -> 16" in update(config)
    assert "the engine is replaced" in update(config | {"name": "renamed"})


@pytest.mark.long
def test_a_refused_update_changes_and_deletes_nothing(cluster, rehearse):
    def state():
        # Ciphertext differs each time that the state is saved.
        exported = stack.require("stack", "export", "--show-secrets")
        resources = json.loads(exported)["deployment"]["resources"]
        return {item["urn"]: item.get("inputs") for item in resources}

    config = {**DEV, "namespace": "refused", "paused": True}
    stack = rehearse("refused", config)
    stack.up()
    before = state()

    too_large = {"resources": {"requests": {"cpu": "999"}}}
    rehearse("refused", config | {"paused": False, "name": "renamed", "workers": too_large})
    refused = stack.pulumi("up", "--yes", "--skip-preview")

    assert refused.returncode != 0
    assert "[check: capacity]" in refused.stdout
    assert "Traceback" not in refused.stdout
    assert state() == before
    assert {labels_of(item)[labels.NAME] for item in cluster.client.each(SERVICE, "refused")} == {
        "refused"
    }


@pytest.mark.long
@pytest.mark.parametrize("target", [INFERA, PLAIN], ids=["infera", "with a RoleBinding"])
def test_check_needs_only_to_read_and_a_preview_needs_more(
    cluster, rehearse, tmp_path, monkeypatch, target
):
    site = UserCluster(cluster, "rights")
    stack = rehearse("rights", {**target, "namespace": "rights", "hfToken": Secret("a")})
    kubeconfig = yaml.safe_load(cluster.folder.kubeconfig.read_text())
    kubeconfig["users"][0]["user"]["token"] = site.token_for("ci")
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    monkeypatch.setitem(stack.env, "KUBECONFIG", str(tmp_path / "kubeconfig"))
    try:
        site.grant("ci", "kimi-serving-check")
        site.grant("ci", "kimi-serving-check-secrets")
        eventually(lambda: "secrets" not in check_file(stack.stack_file).review.not_run, 20)
        found = check_file(stack.stack_file).review
        assert found.not_run == ["same-cluster"], found.problems
        assert check_file(stack.stack_file).errors == []
        # The provider is denied each dry run, and goes on without it.
        assert "cannot patch resource" in stack.require("preview")
        site.grant("ci", "kimi-serving-preview")
        assert "forbidden" not in stack.require("preview")
    finally:
        site.clear()
