"""`python -m tests.upgrade.record RELEASE` stores what it renders, for test_rendering.py."""

import contextlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from kimi_serving.recipes._layers import merge_values
from tests.upgrade.releases import git, installed, render

RECORDS = Path(__file__).parent / "rendered"
OPTIONAL_KEYS = yaml.safe_load((Path(__file__).parent / "optional_keys.yaml").read_text())

# A change to one of these restarts or replaces GPU pods, or moves the weights or the address.
_LONG_LIVED = (
    *("DynamoGraphDeployment", "InferaDeployment", "LeaderWorkerSet", "Deployment"),
    *("ComputeDomain", "PersistentVolumeClaim", "PersistentVolume", "Service"),
)
_SECRET = {"secure": "v1:not-decrypted"}
_NIM_INPUTS = {
    "b300": {"ngcApiKey": _SECRET, "nim": {"env": {"FROM_THE_HEADER": "1"}}},
    "h20-3e": {"ngcApiKey": _SECRET, "nim": {"tuningFiles": ["head.yaml", "worker1.yaml"]}},
}
_TUNED = {
    "workers": {
        "image": "example.com/engine:1.2.3",
        "args": {"max-num-seqs": 17, "enforce-eager": True, "limit-mm-per-prompt": {"image": 2}},
        "env": {"LEVEL": "debug"},
        "nodeSelector": {"example.com/pool": "serving"},
        "tolerations": [{"key": "dedicated", "operator": "Exists"}],
        "patch": {
            "containers": [{"name": "main", "volumeMounts": [{"name": "x", "mountPath": "/x"}]}],
            "volumes": [{"name": "x", "emptyDir": {}}],
        },
    },
    "weights": {"revision": "v2"},
    "images": {"registry": "mirror.example.com/ml", "pullSecrets": ["mirror"]},
    "loadTimeout": "3h",
    "apiKeys": _SECRET,
}
_NODE_DISKS = {"cache": {"type": "hostPath", "path": "/mnt/nvme", "nodes": ["a", "b"]}}
# One target for each way that a pod is built.
_SHAPES = (
    "smollm2-cpu-kubernetes-aggregated-ollama",
    "kimi-k2.6-h200-kubernetes-aggregated-vllm",
    "kimi-k3-h200-kubernetes-aggregated-vllm",
    "kimi-k2.6-h200-kubernetes-aggregated-sglang",
    "kimi-k2.6-h200-dynamo-aggregated-vllm-chat",
    "kimi-k3.1-pro-gb300-dynamo-disaggregated-vllm",
    "kimi-k3.1-pro-gb300-dynamo-disaggregated-sglang",
    "kimi-k3-mi355x-infera-disaggregated-vllm-kvd",
    "kimi-k3.1-pro-b300-nim-aggregated-vllm",
    "kimi-k3.1-pro-h20-3e-nim-aggregated-vllm",
)


def long_lived(documents):
    """By kind and name. The proxy's pods are left out: they roll without dropping a request."""
    named = {f"{item['kind']} {item['metadata']['name']}": item for item in documents}
    return {
        name: item
        for name, item in named.items()
        if item["kind"] in _LONG_LIVED
        and not (item["kind"] == "Deployment" and name.endswith("-proxy"))
    }


def _with_accepted(release, config, entries):
    """`config` with each of `entries` that the release renders."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "Pulumi.released.yaml")
        for entry in entries:
            file.write_text(yaml.safe_dump({"config": merge_values(config, entry)}))
            with contextlib.suppress(subprocess.CalledProcessError):
                render(release, file, stderr=subprocess.DEVNULL)
                config = merge_values(config, entry)
    return config


def _stack_files(release):
    """Every target, each shape of pod with optional keys, and the stack files that were shipped."""
    command = [installed(release) / "bin" / "kimi-serving", "targets", "--json"]
    configs, tuned = {}, set()
    for row in json.loads(subprocess.check_output(command)):
        keys = ("model", "gpu", "platform", "topology", "engine", "variant")
        target = {key: row[key] for key in keys if row[key]}
        if target["platform"] == "coreweave":
            continue
        name = "-".join(target.values())
        configs[name] = target | (_NIM_INPUTS[row["gpu"]] if row["platform"] == "nim" else {})
        if (family := (row["platform"], row["engine"])) not in tuned:
            tuned.add(family)
            configs[f"{name}-tuned"] = configs[name] | _TUNED
            configs[f"{name}-node-disks"] = configs[name] | _NODE_DISKS
        if name in _SHAPES:
            for label, entries in OPTIONAL_KEYS.items():
                configs[f"{name}-{label}"] = _with_accepted(release, configs[name], entries)
    files = {name: yaml.safe_dump({"config": config}) for name, config in configs.items()}
    for name in git("ls-tree", "--name-only", release).split():
        if name.startswith("Pulumi.") and name != "Pulumi.yaml" and "coreweave" not in name:
            files[name] = git("show", f"{release}:{name}")
    return files


def _record(release):
    """One line of JSON for each stack file."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "Pulumi.released.yaml")
        for name, text in _stack_files(release).items():
            file.write_text(text)
            objects = long_lived(yaml.safe_load_all(render(release, file)))
            yield json.dumps({"name": name, "stackFile": text, "objects": objects}) + "\n"


if __name__ == "__main__":
    (release,) = sys.argv[1:]
    (RECORDS / f"{release}.jsonl").write_text("".join(_record(release)))
