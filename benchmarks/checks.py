"""The checks on a large cluster, beside `kubectl get nodes,pods -A -o json`.

A real etcd and API server hold 1,000 GPU nodes and 10,000 running pods, each pod with the
variables, mounts and labels of an ordinary one. `kimi-serving check` reviews a first deployment
of the disaggregated GB300 target, so it reads every node and every pod, and it must pass with
every check run. Both commands are whole processes, run in turn; the time is the best of the
rounds, and the memory is the highest peak RSS. Targets: at most 3 times kubectl's time, in under
300 MB.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import psutil

from kimi_serving.components._compute_domain.args import CLIQUE
from kimi_serving.inputs._yaml import to_yaml
from kimi_serving.kube._client import NODE, POD, Client
from kimi_serving.recipes import Catalogue
from kimi_serving.rehearsal._control_plane import ControlPlane
from kimi_serving.rehearsal._folder import ClusterFolder
from kimi_serving.rehearsal._hardware import add_storage_class
from kimi_serving.rehearsal._toolchain.packages import CONTROL_PLANE

_RACK = 18


def node(index: int, gpu_labels: dict[str, str]) -> dict[str, Any]:
    name = f"node-{index}"
    own = {"kubernetes.io/hostname": name, "kubernetes.io/arch": "arm64"}
    room = {"cpu": "144", "memory": "960Gi", "pods": "110", "ephemeral-storage": "4Ti"}
    room["nvidia.com/gpu"] = "4"
    return {
        "metadata": {"name": name, "labels": {**gpu_labels, **own, CLIQUE: f"r.{index // _RACK}"}},
        "status": {"capacity": room, "allocatable": room},
    }


def pod(index: int, nodes: int) -> dict[str, Any]:
    """All but the last two racks have their GPUs taken."""
    gpus = {"nvidia.com/gpu": "4"} if index < nodes - 2 * _RACK else {}
    container = {
        "name": "app",
        "image": "registry.example.com/team/app:1.2.3",
        "env": [{"name": f"SETTING_{n}", "value": f"value-{index}-{n}"} for n in range(8)],
        "resources": {"requests": {"cpu": "500m", "memory": "1Gi"}, "limits": gpus},
        "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
    }
    spec = {
        "nodeName": f"node-{index % nodes}",
        "containers": [container],
        "volumes": [{"name": "scratch", "emptyDir": {}}],
    }
    return {"metadata": {"name": f"app-{index}", "labels": {"app": f"a{index % 97}"}}, "spec": spec}


def fill(client: Client, nodes: int, pods: int) -> None:
    gpu_labels = Catalogue.load().gpus["gb300"].labels
    add_storage_class(client, "shared", default=True)
    account = {"name": "default", "namespace": "default"}
    client.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account})

    def add_node(index: int) -> None:
        client.send("POST", NODE.path(), node(index, gpu_labels))
        client.patch(NODE, f"node-{index}", None, {"spec": {"taints": []}})

    def add_pod(index: int) -> None:
        client.send("POST", POD.path("default"), pod(index, nodes))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add_node, range(nodes)))
        list(pool.map(add_pod, range(pods)))


def measure(command: list[str], output: Path) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    start = time.perf_counter()
    with output.open("wb") as file:
        process = subprocess.Popen(command, stdout=file)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{output.read_text()[:2000]}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def compare(folder: ClusterFolder, rounds: int) -> None:
    config = {
        "model": "kimi-k3.1-pro",
        "gpu": "gb300",
        "topology": "disaggregated",
        "hfToken": {"secure": "unused"},
        "cluster": {"kubeconfig": str(folder.kubeconfig)},
    }
    stack_file = folder.root / "Pulumi.large.yaml"
    stack_file.write_text(to_yaml({"config": config}))
    outputs = folder.root / "outputs.json"
    outputs.write_text("{}")
    check = [sys.executable, "-m", "kimi_serving.cli", "check", f"--outputs={outputs}"]
    kubectl = [CONTROL_PLANE.program("kubectl"), f"--kubeconfig={folder.kubeconfig}"]
    commands = {
        "kubectl": [*kubectl, f"--cache-dir={folder.root}", "get", "nodes,pods", "-A", "-ojson"],
        "check": [*check, str(stack_file), "--json"],
    }
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            runs[name].append(measure(command, folder.root / f"{name}.out"))
    if not_run := json.loads((folder.root / "check.out").read_text())["notRun"]:
        sys.exit(f"these checks did not run: {not_run}")
    seconds = {name: min(taken for taken, _ in found) for name, found in runs.items()}
    peak = {name: max(size for _, size in found) for name, found in runs.items()}
    for name in commands:
        print(f"{name:8} {seconds[name]:6.2f} s {peak[name]:6.0f} MB")
    ratio = seconds["check"] / seconds["kubectl"]
    verdict = "met" if ratio <= 3 and peak["check"] < 300 else "MISSED"
    print(f"check / kubectl: {ratio:.2f} (at most 3, in under 300 MB): {verdict}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--pods", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        folder = ClusterFolder(Path(root))
        try:
            client = ControlPlane(folder, "127.96.0.0/16").start()
            # They have nothing to do here, and would only compete for the processor.
            _end_children("kube-scheduler", "kube-controller")
            fill(client, options.nodes, options.pods)
            print(f"{options.nodes} nodes, {options.pods} pods")
            compare(folder, options.rounds)
        finally:
            _end_children("")


def _end_children(*prefixes: str) -> None:
    for child in psutil.Process().children():
        if child.name().startswith(prefixes):
            child.kill()
            child.wait()


if __name__ == "__main__":
    main()
