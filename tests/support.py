"""Helpers that tests of every kind share."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import POD
from kimi_serving.kube._facts import Facts
from kimi_serving.kube._objects import labels_of, name_of
from kimi_serving.recipes import Catalogue, Refused
from kimi_serving.stacks._change.names import named_as_deployed
from kimi_serving.stacks._checks.review import review as review_plan
from kimi_serving.stacks._config.secrets import Secret
from kimi_serving.stacks._config.stack import Stack, parse_settings
from kimi_serving.stacks._plan.planner import plan_stack

ROOT = Path(__file__).parent.parent

DEV = {"model": "smollm2", "gpu": "cpu"}
INFERA = {"model": "kimi-k3", "gpu": "mi355x"}
INFERA_PD = {**INFERA, "topology": "disaggregated"}
GB300 = {"model": "kimi-k3.1-pro", "gpu": "gb300"}
GB300_PD = {**GB300, "topology": "disaggregated"}
K26 = {"model": "kimi-k2.6", "gpu": "h200"}
# The vendor publishes neither of these inputs, so the values are the tests' own.
NIM_B300 = {
    "model": "kimi-k3.1-pro",
    "gpu": "b300",
    "ngcApiKey": Secret("nvapi-test"),
    "nim": {"env": {"FROM_THE_HEADER": "1"}},
}
NIM_H20 = {
    "model": "kimi-k3.1-pro",
    "gpu": "h20-3e",
    "ngcApiKey": Secret("nvapi-test"),
    "nim": {"tuningFiles": ["head.yaml", "worker1.yaml"]},
}

QUESTION = {
    "messages": [{"role": "user", "content": "What is the capital of France?"}],
    "temperature": 0,
    "max_tokens": 10,
}

KUBERNETES_TARGETS = [
    target for target in Catalogue.load().targets if target.platform != "coreweave"
]


def target_id(target):
    return "-".join(word for word in target.keys.values() if word)


def config_for(target):
    """The least config that deploys `target`."""
    inputs = {"b300": NIM_B300, "h20-3e": NIM_H20}[target.gpu] if target.platform == "nim" else {}
    return {**inputs, **{key: word for key, word in target.keys.items() if word}}


def plan_of(config, stack="test", folder=Path(), **more):
    return plan_stack(Stack(parse_settings({**config, **more}), stack, folder=folder))


def pod_of(plan, role):
    return next(group.spec for group in plan.workload.groups if group.role == role)


def main_of(plan, role):
    return next(item for item in pod_of(plan, role)["containers"] if item["name"] == "main")


def env_of(container):
    return {item["name"]: item.get("value", item.get("valueFrom")) for item in container["env"]}


def problems_of(config, **more):
    """Key to message, of every error that needs no cluster."""
    try:
        problems = review_plan(plan_of(config, **more), offline=True).problems
    except Refused as refusal:
        problems = refusal.problems
    return {problem.key: problem.message for problem in problems if problem.severity == "error"}


def cli(*arguments, **options):
    command = [sys.executable, "-m", "kimi_serving.cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def vendor_folder():
    """The vendors' own files, read in place. Without them a test skips, except in CI."""
    folder = Path(os.environ.get("KIMI_SERVING_VENDOR") or ROOT.parent / "shared" / "vendor")
    if not folder.is_dir():
        reason = f"the vendors' files are not at {folder}; set KIMI_SERVING_VENDOR"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return folder


def deployed_plan(stack):
    """A rehearsal's plan, with its engines named as its next update would name them."""
    return named_as_deployed(stack.plan, Facts(stack.cluster.client))


def awaited_pods(cluster, namespace):
    """All but the pre-pull's, which hold no GPU and for which nothing waits."""
    pods = cluster.client.each(POD, namespace)
    return [name_of(pod) for pod in pods if labels_of(pod).get(labels.ROLE) != "pre-pull"]


def eventually(look, seconds=60):
    """The first true result of `look`."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"not within {seconds} s"
        time.sleep(0.1)
    return found
