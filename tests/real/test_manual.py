"""A user follows the walk-through and then the production page. The tests run in order.

Each command is read from its page. Only the target and this cluster's own values are put in.
"""

import json
import re
import shlex
import ssl
import subprocess
import sys
from base64 import b64decode
from pathlib import Path

import httpx
import pytest
import yaml

from kimi_serving.kube._client import SECRET
from kimi_serving.recipes._layers import merge_values
from kimi_serving.rehearsal._control_plane import write_certificate
from kimi_serving.rehearsal._endpoint import define_kind
from kimi_serving.rehearsal._toolchain.packages import CONTROL_PLANE
from kimi_serving.rehearsal._toolchain.provider import link_plugin, provider_plugin
from kimi_serving.rehearsal._toolchain.small_model import SMALL_MODEL
from kimi_serving.rehearsal._workspace import pulumi_env
from tests.checkout import copy_of_checkout
from tests.mocks.keda import HPA
from tests.mocks.prometheus import PAST_KEEP_ALIVE, POD_MONITOR, RULE, Prometheus
from tests.real.harness import tools
from tests.real.harness.controllers import TRAEFIK_CLASS, keda, kubectl, stop_workloads
from tests.real.harness.hub import TOKEN
from tests.real.harness.layout import HOST, LOGS, PUBLIC_DOMAIN
from tests.real.stacks import SMALL
from tests.support import QUESTION, ROOT, eventually

NAMESPACE = "kimi-serving"
PUBLIC_HOST = f"prod.{PUBLIC_DOMAIN}"


def blocks(page, language="sh"):
    text = (ROOT / "docs" / f"{page}.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


INSTALL, PREVIEW, DEPLOY, REQUEST = blocks("walkthrough")
(PRODUCTION,) = blocks("production")


class Terminal:
    """A shell in an empty folder, with Pulumi, kubectl and a kubeconfig."""

    def __init__(self, cluster, home):
        self.folder = home / "project"
        self.folder.mkdir()
        self.stack_file = self.folder / "Pulumi.prod.yaml"
        (sdk,) = tools.wheels().glob("pulumi_kubernetes-*")
        self.env = pulumi_env(cluster.folder)
        link_plugin(Path(self.env["PULUMI_HOME"]), provider_plugin(), sdk.name.split("-")[1])
        # This Python comes first, since the wheels are for it.
        path = [Path(sys.base_prefix, "bin"), self.env["PATH"], CONTROL_PLANE.prefix() / "bin"]
        self.env |= {
            "HOME": str(home),
            "PATH": ":".join(map(str, path)),
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(tools.wheels()),
            "PULUMI_SKIP_CONFIRMATIONS": "true",
        }

    def run(self, commands, typed=""):
        """Returns what they printed. Each must succeed."""
        start = "trap 'kill $(jobs -p) 2>&- || :' EXIT; test ! -d .venv || . .venv/bin/activate"
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", f"{start}\n{commands}"],
            cwd=self.folder,
            env=self.env,
            input=typed,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        with (LOGS / "manual.log").open("a") as log:
            log.write(f"$ {commands}\n{done.stdout}\n")
        assert done.returncode == 0, done.stdout
        return done.stdout

    def edit(self, *layers):
        content = yaml.safe_load(self.stack_file.read_text())
        prefixed = [{f"kimi-serving:{k}": v for k, v in layer.items()} for layer in layers]
        content["config"] = merge_values(content["config"], *prefixed)
        self.stack_file.write_text(yaml.safe_dump(content))


def filled_in(commands, values):
    for placeholder, value in values.items():
        assert commands.count(placeholder) == 1, placeholder
        commands = commands.replace(placeholder, value)
    return commands


@pytest.fixture(scope="module")
def terminal(real_cluster, tmp_path_factory):
    """After the walk-through's first step, which both pages need."""
    home = tmp_path_factory.mktemp("home")
    terminal = Terminal(real_cluster, home)
    real_cluster.add_storage("shared-nvme")
    site = {
        "recipes": json.dumps([str(Path(__file__).with_name("sglang-cpu.yaml"))]),
        "weights.mirror": real_cluster.hub_url,
        # More pods at once starve the emulated node, which then drops packets.
        "weights.parallelism": 1,
        "weights.prePull": "false",
        "jobs.resources": json.dumps(SMALL),
        "workers.resources": json.dumps(SMALL),
    }
    target = ["--gpu", "cpu", "--engine", "sglang"]
    target += [f"--set={key}={value}" for key, value in site.items()]
    source = copy_of_checkout(home / "source")
    own = {"/path/to/kimi-serving": str(source), "--topology disaggregated": shlex.join(target)}
    terminal.run(filled_in(INSTALL, own))
    yield terminal
    stop_workloads(NAMESPACE)


def test_the_walk_through(terminal):
    assert "kind: Deployment" in terminal.run("kimi-serving render Pulumi.prod.yaml")

    said = terminal.run(PREVIEW, f"{TOKEN}\n")
    (shown,) = blocks("walkthrough", "text")
    for title in re.findall(r"^\w+: ", shown, re.MULTILINE):
        assert title in said

    assert "Gate passed" in terminal.run(DEPLOY)
    assert "Paris" in terminal.run(REQUEST)

    terminal.edit({"workers": {"args": {"max-running-requests": 4}}})
    assert "Outage: none" in terminal.run("pulumi up")
    assert "Paris" in terminal.run(REQUEST)
    terminal.run("pulumi destroy")


def test_the_production_page(real_cluster, terminal, tmp_path):
    client = real_cluster.client
    (example,) = map(yaml.safe_load, blocks("production", "yaml"))
    keys = {key.removeprefix("kimi-serving:"): value for key, value in example["config"].items()}
    for own in ("model", "gpu", "platform"):
        del keys[own]
    write_certificate(terminal.folder / "tls.crt", terminal.folder / "tls.key", PUBLIC_HOST)
    trusted = ssl.create_default_context(cafile=terminal.folder / "tls.crt")
    kubectl("create", "namespace", "monitoring")
    for kind in (POD_MONITOR, RULE):
        define_kind(client, kind)

    commit = httpx.get(f"{real_cluster.hub_url}/api/models/{SMALL_MODEL}").json()["sha"]
    with keda(), Prometheus(real_cluster, tmp_path, HOST) as prometheus:
        changed = {
            "weights": {"revision": commit},
            "expose": {"className": TRAEFIK_CLASS, "host": PUBLIC_HOST},
            "networkPolicy": {"gatewayNamespaces": ["kube-system"]},
            "monitoring": {"prometheusUrl": prometheus.url, **PAST_KEEP_ALIVE},
        }
        terminal.edit(keys, changed)
        assert "Gate passed" in terminal.run(PRODUCTION, f"{TOKEN}\n")
        assert commit in terminal.run("pulumi stack output weights")

        client.apply(_scrapes_from_beside_the_node())
        prometheus.reload()
        (hpa,) = client.each(HPA, NAMESPACE)
        assert (hpa["spec"]["minReplicas"], hpa["spec"]["maxReplicas"]) == (2, 4)
        stored = client.get(SECRET, "kimi-keys", NAMESPACE)["data"]["keys"]
        url = f"{terminal.run('pulumi stack output endpoint').strip()}/chat/completions"

        def ask(key):
            request, headers = {**QUESTION, "model": "smollm2"}, {"Authorization": f"Bearer {key}"}
            return httpx.post(url, json=request, headers=headers, verify=trusted, timeout=60)

        def counted_keys():
            """`usage` fails until the first scrape, and counts from then."""
            for key in yaml.safe_load(b64decode(stored)).values():
                assert "Paris" in ask(key).text
            usage = f"kimi-serving usage Pulumi.prod.yaml --prometheus {prometheus.url} --csv"
            return set(re.findall(r"^(\w+),[1-9]", terminal.run(f"{usage} || :"), re.MULTILINE))

        assert ask("another").status_code == 401
        eventually(lambda: counted_keys() >= {"agents", "batch"}, 90)


def _scrapes_from_beside_the_node():
    """The stack admits Prometheus's namespace, and this Prometheus is no pod."""
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": {"name": "prometheus", "namespace": NAMESPACE},
        "spec": {"podSelector": {}, "ingress": [{"from": [{"ipBlock": {"cidr": f"{HOST}/32"}}]}]},
    }
