"""`kimi-serving check` and `pulumi preview` give the same verdict on generated stack files."""

import random
import re

import pytest

from kimi_serving.kube._client import CLAIM
from kimi_serving.operations._check import check_file
from kimi_serving.rehearsal._workspace import Workspace
from tests.support import DEV
from tests.user_cluster import UserCluster

pytestmark = pytest.mark.long

GOOD = [
    {"workers": {"replicas": "2", "env": {"A": 1.5}}},
    {"networkPolicy": "true"},
    {"paused": True},
    {"cache": {"type": "hostPath", "path": "/mnt/weights", "nodes": ["cpu-0"]}},
    {"servedModel": "010"},
    {"weights": {"revision": "v2"}},
    {"loadTimeout": 600},
]
BAD = [
    {"cache": {"storageClass": "none-such"}},
    {"cache": {"type": "existing", "claim": "none-such"}},
    {"cache": {"name": "static"}},
    {"cache": {"size": "1Mi"}},
    {"workers": {"resources": {"requests": {"cpu": 999}}}},
    {"workers": {"patch": {"nodeSelectr": {}}}},
    {"expose": {"type": "ingress", "host": "kimi.example.com"}},
    {"monitoring": True},
    {"checks": {"skip": ["capacty"]}},
    {"name": "taken"},
]
KEYS = [
    {"apiKeys": "one-key-0123456789"},
    {"apiKeys.team-a": "key-of-a-0123456789", "apiKeys.team-b": "key-of-b-0123456789"},
    {"apiKeys[0]": "first-0123456789ab"},
    {'apiKeys["team a"]': "key-of-a-0123456789"},
]


@pytest.fixture(scope="module")
def stack(cluster):
    site = UserCluster(cluster, "agree")
    site.service("taken")
    room = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "9Gi"}}}
    site.put(CLAIM, "static", spec={**room, "storageClassName": "", "volumeName": "theirs"})
    yield Workspace(cluster.folder, "agree")
    site.clear()


def test_the_same_verdict(cluster, stack, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.folder.kubeconfig))
    verdicts = []
    for seed in range(20):
        rng = random.Random(seed)
        parts = [*rng.sample(GOOD, 2), *([BAD[seed // 2]] if seed % 2 else [])]
        stack.configure(
            {**DEV, "namespace": "agree", **{k: v for p in parts for k, v in p.items()}}
        )
        for path, key in KEYS[seed // 2].items() if seed % 2 == 0 and seed < 8 else ():
            stack.require("config", "set", "--secret", "--path", path, key)
        errors, preview = check_file(stack.stack_file).errors, stack.pulumi("preview")
        assert bool(errors) == bool(preview.returncode), (seed, errors, preview.stdout)
        assert "Traceback" not in preview.stdout
        named = re.sub(r"\s+", " ", preview.stdout)
        assert all(f"{error.key}: " in named for error in errors), (seed, errors, preview.stdout)
        verdicts.append(bool(errors))
    assert 5 <= sum(verdicts) <= 15


def test_the_preview_too_names_a_key_under_a_wrong_prefix(stack):
    stack.configure({**DEV, "namespace": "agree"})
    stack.require("config", "set", "kimi:paused", "true")
    assert "kimi:paused: is not read" in stack.require("preview")
