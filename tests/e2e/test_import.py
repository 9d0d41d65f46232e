"""The move from a hand-applied Deployment, as docs/import.md tells it."""

import os
import subprocess
import sys

import pytest
import yaml

from kimi_serving.components._cache.args import namespace_object
from kimi_serving.kube._client import CLAIM, DEPLOYMENT
from kimi_serving.kube._objects import dig
from kimi_serving.rehearsal._rehearse import Rehearsal, remove_gpu_nodes
from kimi_serving.stacks._config.stack import stack_file_config
from tests.mocks.hub import MockHub
from tests.operations.test_import import DEPLOYMENT as MANIFEST
from tests.support import cli, eventually

REPO = "acme/Chat-70B"
FILES = {
    "model.safetensors": b"w" * (4 << 20),
    **dict.fromkeys(("config.json", "tokenizer.json", "tokenizer_config.json"), b"{}"),
}


@pytest.mark.long
def test_a_live_deployment_moves_with_no_new_download(cluster, tmp_path):
    client = cluster.client
    client.apply(namespace_object("ml"))
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Ti"}}}
    metadata = {"name": "models", "namespace": "ml"}
    client.apply({"apiVersion": "v1", "kind": CLAIM.kind, "metadata": metadata, "spec": spec})
    volume = eventually(lambda: dig(client.get(CLAIM, "models", "ml"), "spec", "volumeName"))
    by_hand = yaml.safe_load(MANIFEST)
    del by_hand["spec"]["template"]["spec"]["priorityClassName"]
    client.apply(by_hand)
    stack = Rehearsal(cluster, "chat")

    with MockHub() as hub:
        commit = hub.publish(REPO, FILES)
        fetch = f"import huggingface_hub; huggingface_hub.snapshot_download({REPO!r})"
        home = {"HF_HOME": str(cluster.folder.part("volumes", volume)), "HF_ENDPOINT": hub.url}
        env = {k: v for k, v in os.environ.items() if not k.startswith("HF_")} | home
        subprocess.run([sys.executable, "-c", fetch], env=env, check=True)
        sent = hub.bytes_sent
        assert sent >= 4 << 20

        live = {"kind": "List", "items": [client.get(DEPLOYMENT, "chat", "ml")]}
        done = cli("import", "-", input=yaml.safe_dump(live), cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        assert "patch" not in (tmp_path / "chat.recipe.yaml").read_text()
        client.delete(DEPLOYMENT, "chat", "ml")
        try:
            stack.stage(stack_file_config(tmp_path / "Pulumi.chat.yaml"), tmp_path, hub.url)
            stack.up()

            assert (stack.outputs()["weights"], hub.bytes_sent) == ({REPO: commit}, sent)
            question = [{"role": "user", "content": "What is the capital of France?"}]
            request = {"model": REPO, "messages": question, "temperature": 0, "max_tokens": 10}
            assert "Paris" in stack.ask(request)
        finally:
            stack.destroy()
            remove_gpu_nodes(cluster)
