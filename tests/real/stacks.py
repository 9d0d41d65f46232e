"""Stacks on the real cluster, run by the plain Pulumi CLI and `kimi-serving`."""

import functools
import json

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import POD, Client
from kimi_serving.kube._objects import is_finished, labels_of
from kimi_serving.recipes._layers import merge_values
from kimi_serving.rehearsal._workspace import Workspace
from tests.change_sequences import UP
from tests.real.harness.layout import FOLDER, LOGS, MAIN_NODE, NODES, VOLUMES
from tests.support import QUESTION, cli, eventually

SMALL = {"requests": {"cpu": "10m", "memory": "64Mi"}}
# The registry serves the scripted engine under the name of vLLM's image.
SCRIPTED = {
    "model": "kimi-k2.6",
    "gpu": "h200",
    "platform": "kubernetes",
    "engine": "vllm",
    "speculation": "none",
    "loadTimeout": "4m",
    "weights": {"prePull": False},
    # It gives every question one answer.
    "eval": {"minScore": 0, "samples": 2},
    "workers": {"resources": SMALL},
}
_CALLER = """
import sys, urllib.error, urllib.request
url, body = sys.argv[1:]
request = urllib.request.Request(url, body.encode(), {"Content-Type": "application/json"})
try:
    print(urllib.request.urlopen(request, timeout=10).status)
except urllib.error.HTTPError as error:
    print(error.code)
except urllib.error.URLError as error:
    print(error.reason)
"""


def flag(value):
    """A change that restarts the workers."""
    return {"workers": {"args": {"max-num-seqs": value}}}


class RealCluster:
    def __init__(self):
        self.folder = FOLDER
        self.client = Client(str(FOLDER.kubeconfig))
        self.hub_url = FOLDER.read("started")["hub"]

    def add_storage(self, name):
        """A storage class with one `local` volume, which every node has. Returns its folder."""
        (VOLUMES / name).mkdir()
        names = [node.name for node in NODES]
        on_a_node = {"key": "kubernetes.io/hostname", "operator": "In", "values": names}
        spec = {
            "storageClassName": name,
            "capacity": {"storage": "8Ti"},
            "accessModes": ["ReadWriteMany"],
            "local": {"path": f"/volumes/{name}"},
            "nodeAffinity": {
                "required": {"nodeSelectorTerms": [{"matchExpressions": [on_a_node]}]}
            },
        }
        named = {"metadata": {"name": name}}
        storage_class = {"kind": "StorageClass", "provisioner": "kubernetes.io/no-provisioner"}
        self.client.apply({"apiVersion": "storage.k8s.io/v1", **named, **storage_class})
        self.client.apply({"apiVersion": "v1", "kind": "PersistentVolume", **named, "spec": spec})
        return VOLUMES / name


class RealStack(Workspace):
    def __init__(self, cluster, name):
        super().__init__(cluster.folder, name)
        self.client, self.namespace = cluster.client, name
        self.volume = cluster.add_storage(name)
        self.site = {
            "namespace": name,
            "cache": {"storageClass": name},
            "weights": {"mirror": cluster.hub_url, "parallelism": 1},
            "jobs": {
                "resources": {"requests": {"cpu": "10m"}},
                "nodeSelector": {"kubernetes.io/hostname": MAIN_NODE.name},
            },
            "smoke": {"checks": ["text", "streaming"]},
        }
        self.headers = {"Content-Type": "application/json"}

    @functools.cached_property
    def base_url(self):
        return self.outputs()["endpoint"]

    @functools.cached_property
    def served_model(self):
        return self.outputs()["servedModel"]

    def write(self, *layers):
        """Replaces the stack file with these layers, merged."""
        self.configure(merge_values(self.site, *layers))

    def pulumi(self, *arguments, **options):
        done = super().pulumi(*arguments, **options)
        with (LOGS / f"pulumi-{self.stack}.log").open("a") as log:
            log.write(f"$ pulumi {' '.join(arguments)}\n{done.stdout}\n")
        return done

    def up(self, *layers):
        self.write(*layers)
        return self.require(*UP)

    def failed_up(self, *layers):
        self.write(*layers)
        done = self.pulumi(*UP)
        assert done.returncode, done.stdout
        return done.stdout

    def status(self):
        """The exit code of `kimi-serving status`, and what it says."""
        done = cli("status", self.stack_file, "--json", env=self.env)
        assert done.stdout, done.stderr
        return done.returncode, json.loads(done.stdout)

    def keyless_call(self, pod_name, pod_labels=None):
        """The status that a new pod gets from the engine's own Service, or why it gets none."""
        outputs = self.outputs()
        request = json.dumps({**QUESTION, "model": outputs["servedModel"]})
        url = f"{outputs['internalEndpoint']}/chat/completions"
        caller = {"name": "caller", "image": "python", "command": ["python3", "-c", _CALLER]}
        pod = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": pod_name, "namespace": self.namespace, "labels": pod_labels},
            "spec": {"restartPolicy": "Never", "containers": [{**caller, "args": [url, request]}]},
        }
        self.client.apply(pod)
        eventually(lambda: is_finished(self.client.get(POD, pod_name, self.namespace)), 120)
        said = self.client.logs(pod, "caller").strip()
        self.client.delete(POD, pod_name, self.namespace)
        return said

    def workers(self):
        """By uid."""
        pods = self.client.each(POD, self.namespace, {labels.ROLE: "worker"})
        return {
            pod["metadata"]["uid"]: pod
            for pod in pods
            if labels.ENGINE in labels_of(pod) and not is_finished(pod)
        }
