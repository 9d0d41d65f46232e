"""`python -m tests.upgrade.record` stores what each release renders, for test_rendering.py."""

import json
import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.upgrade.releases import RELEASES, git, installed, render

RECORDS = Path(__file__).parent / "rendered"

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


def long_lived(documents):
    """By kind and name. The proxy's pods are left out: they roll without dropping a request."""
    named = {f"{item['kind']} {item['metadata']['name']}": item for item in documents}
    return {
        name: item
        for name, item in named.items()
        if item["kind"] in _LONG_LIVED
        and not (item["kind"] == "Deployment" and name.endswith("-proxy"))
    }


def _stack_files(release):
    """Every target, each platform with overrides, and the stack files that were shipped."""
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
    RECORDS.mkdir(exist_ok=True)
    for release in RELEASES:
        (RECORDS / f"{release}.jsonl").write_text("".join(_record(release)))
