"""An imported stack with planted secrets, under the real Pulumi CLI: none shows anywhere."""

import base64
import json
import random

import psutil
import pytest
import yaml

from kimi_serving.kube._client import SECRET
from kimi_serving.rehearsal._rehearse import Rehearsal, remove_gpu_nodes
from kimi_serving.stacks._config.secrets import Secret
from kimi_serving.stacks._config.stack import stack_file_config
from tests.e2e.test_day_two import _command, _command_lines, _everything_visible
from tests.planted_secrets import HIDING_PLACES, Planter, leaks, manifests, password
from tests.support import cli

IN_THE_MANIFEST = ("variable", "address in a variable", "key flag", "hook", "annotation", "Secret")


def _up(stack, command_lines):
    """Its exit code and output. Meanwhile it notes the arguments of every process."""
    log = stack.path / "update.txt"
    with log.open("w") as output:
        command = stack.command("up", "--yes", "--diff")
        update = psutil.Popen(command, cwd=stack.path, env=stack.env, stdout=output, stderr=output)
        while update.poll() is None:
            command_lines |= _command_lines(update, stack.cluster)
    return update.returncode, log.read_text()


@pytest.mark.long
def test_no_secret_of_a_manifest_or_of_config_shows_anywhere(cluster, tmp_path):
    source = random.Random(23)
    hidden, planter = {place: password(source) for place in IN_THE_MANIFEST}, Planter(source)
    documents = manifests([HIDING_PLACES[place](text) for place, text in hidden.items()])
    documents[0]["metadata"]["namespace"] = "planted"
    pod = documents[0]["spec"]["template"]["spec"]
    del pod["priorityClassName"], pod["volumes"][0], pod["containers"][0]["volumeMounts"][0]
    imported = cli("import", "-", input=yaml.safe_dump_all(documents), cwd=tmp_path)
    assert "apiKeys: is not set yet" in imported.stderr
    config = stack_file_config(tmp_path / "Pulumi.chat.yaml")
    stack, command_lines = Rehearsal(cluster, "planted"), set()
    outputs = [imported.stdout, imported.stderr, *(f.read_text() for f in tmp_path.glob("*.yaml"))]

    def set_secret(*where, text):
        stack.require("config", "set", "--secret", *where, stdin=text)

    try:
        stack.stage(config | {"apiKeys": Secret(), "hfToken": Secret()}, tmp_path)
        # As the user fills it. A rehearsal has made it with dummies.
        values = {"PGPASSWORD": hidden["variable"]}
        cluster.client.patch(SECRET, "chat-env", "planted", {"stringData": values})
        set_secret("hfToken", text=planter.key())
        set_secret("apiKeys", text=f"{planter.key()}\nalice: {planter.key()}")
        code, said = _up(stack, command_lines)
        assert code == 0, said

        stack.require("config", "rm", "apiKeys")
        set_secret("--path", "apiKeys.bob", text=f'{planter.key()} "{planter.key()}')
        code, refused = _up(stack, command_lines)
        assert code != 0 and "apiKeys" in refused

        set_secret("--path", "apiKeys.bob", text=planter.key())
        code, rotated = _up(stack, command_lines)
        assert code == 0, rotated
        stored = [item.get("data", {}) for item in cluster.client.each(SECRET, "planted")]
        held = b"".join(base64.b64decode(value) for data in stored for value in data.values())
        assert leaks(planter.planted[-1:], {"Secrets": held.decode()}) == ["Secrets"]

        outputs += [said, refused, rotated, stack.require("preview", "--refresh", "--json")]
        outputs.append(json.dumps(vars(_command(stack, "check", "--markdown")), default=str))
        seen = _everything_visible(stack, outputs) | {"arguments": "\n".join(command_lines)}
    finally:
        stack.destroy()
        remove_gpu_nodes(cluster)

    for part in ("/stacks/", "/history/", "-download-", "-smoke-", "-proxy-"):
        assert any(part in place and text for place, text in seen.items()), part
    assert "nginx" in seen["arguments"] and "job.download" in seen["arguments"]
    assert leaks([*hidden.values(), *planter.planted], seen) == []
