"""One Infera stack from first create to second create, under the real Pulumi CLI."""

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import POD
from kimi_serving.rehearsal._faults import Injected, inject
from tests.cache_stacks import stored_files
from tests.support import INFERA_PD, awaited_pods

CONFIG = {**INFERA_PD, "namespace": "lifecycle"}


def test_up_preview_failed_update_destroy_and_up_again(cluster, rehearse):
    stack = rehearse("life", CONFIG)
    stack.require("preview")
    # Neither the update nor the refresh may mind a pre-pull that fails.
    inject(cluster.folder, Injected("bad-image", {labels.ROLE: "pre-pull"}))
    stack.up()
    nodes = {
        pod["metadata"]["labels"][labels.ROLE]: pod["spec"]["nodeName"]
        for pod in cluster.client.each(POD, "lifecycle", {labels.NAME: "life"})
    }
    assert nodes["prefill"] != nodes["decode"]
    outputs = stack.outputs()
    assert (outputs["gpus"], outputs["servedModel"]) == (16, "kimi-k3")
    assert len(outputs["weights"]["moonshotai/Kimi-K3"]) == 40
    stack.require("refresh", "--yes", "--skip-preview", "--expect-no-changes")
    stack.require("preview", "--expect-no-changes")
    downloaded = stored_files(cluster, "lifecycle")
    assert downloaded

    inject(cluster.folder, Injected("never-ready", {labels.ROLE: "frontend"}))
    rehearse("life", {**CONFIG, "loadTimeout": "8s", "frontend": {"env": {"CHANGED": "1"}}})
    failed = stack.pulumi("up", "--yes", "--skip-preview")
    assert failed.returncode != 0
    assert "frontend 0/1 ready" in failed.stdout
    assert "Traceback" not in failed.stdout

    inject(cluster.folder)
    stack.destroy()
    assert awaited_pods(cluster, "lifecycle") == []
    assert stored_files(cluster, "lifecycle") == downloaded

    rehearse("life", CONFIG).up()
    assert stored_files(cluster, "lifecycle") == downloaded
    again = stack.outputs()
    assert again.pop("stackId") != outputs.pop("stackId")
    assert again == outputs
