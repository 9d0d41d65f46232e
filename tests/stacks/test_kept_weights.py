"""What a stack tells its downloads about the weights that it had, under Pulumi's mocks."""

import json
import subprocess
import sys

import pytest

from kimi_serving.stacks._checks.kubernetes.cache_move import Storage
from kimi_serving.stacks._checks.review import review
from tests.support import INFERA, K26, ROOT, env_of, plan_of

_PROGRAM = """
import json, sys, pulumi
from kimi_serving.stacks import KimiServing
from kimi_serving.stacks._config.secrets import Secret

config, state = json.load(sys.stdin)
jobs = {}

class Mocks(pulumi.runtime.Mocks):
    def new_resource(self, args):
        if args.typ.endswith(":Job"):
            jobs[args.name] = args.inputs
        return "id" if args.typ == "pulumi:providers:pulumi" else None, args.inputs

    def call(self, args):
        return {"outputs": {urn: {"outputs": outputs} for urn, outputs in state.items()}}

pulumi.runtime.set_mocks(Mocks(), "kimi-serving", "test", True)
own = {"cluster": {"offline": True}, "apiKeys": Secret("k" * 32)}
pulumi.runtime.test(lambda: KimiServing("kimi", config | own, previous={"gpus": 8}) and None)()
print(json.dumps(jobs))
"""
URN = "urn:pulumi:test::kimi-serving::kimi-serving:index:KimiServing$child::kimi-"
CANARY = {
    "rollout": {"strategy": "blueGreen"},
    "canary": {"weight": 5, "weights": {"revision": "next"}},
}
MODEL, DRAFT = (item.repo for item in plan_of(K26).recipe.checkpoints)
A, B, C = ("a" * 40, "b" * 40, "c" * 40)


def jobs_of(config, **state):
    """The Jobs that an update registers, given the outputs of the state's resources by role."""
    resources = {URN + role.replace("_", "-"): outputs for role, outputs in state.items()}
    done = subprocess.run(
        [sys.executable, "-c", _PROGRAM],
        input=json.dumps([config, resources]),
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def variable(job, name):
    return json.loads(env_of(job["spec"]["template"]["spec"]["containers"][0]).get(name, "{}"))


def result_of(job, commits):
    return {"metadata": job["metadata"], "data": {"results": json.dumps([{"commits": commits}])}}


def test_a_paused_stack_keeps_the_download_of_its_canary():
    job = jobs_of(K26 | CANARY | {"paused": True})["kimi-canary-weights-job"]
    assert variable(job, "CHECKPOINTS")[0] == {"repo": MODEL, "revision": "next"}


@pytest.mark.parametrize("names_its_revisions", [True, False], ids=["316fd1d", "a5281b7"])
def test_a_new_namespace_is_given_the_commits_that_a_release_recorded(names_its_revisions):
    before = jobs_of(K26)["kimi-weights-job"]
    state = {"weights_job_result": result_of(before, {MODEL: A, DRAFT: B})}
    if not names_its_revisions:
        del before["metadata"]["annotations"]
        state["weights_job"] = before
    after = jobs_of(K26 | {"namespace": "moved"}, **state)["kimi-weights-job"]
    assert variable(after, "RESOLVED") == {f"{MODEL}@main": A, f"{DRAFT}@main": B}


def test_a_promoted_canary_keeps_its_commit_and_a_new_revision_gets_none():
    state = {
        "weights": {"resolved": {f"{MODEL}@main": A, f"{DRAFT}@main": B}},
        "canary_weights": {"resolved": {f"{MODEL}@next": C}},
    }
    weights = {"revision": "next", "draftRevision": "v2"}
    job = jobs_of(K26 | {"namespace": "moved", "weights": weights}, **state)["kimi-weights-job"]
    assert variable(job, "RESOLVED") == {f"{MODEL}@next": C}


def test_the_next_update_leaves_the_first_one_s_job_as_it_is():
    config = K26 | {"cache": {"type": "existing", "claim": "mine"}}
    first = jobs_of(config)["kimi-weights-job"]
    state = {"weights": {"resolved": {f"{MODEL}@main": A}}, "weights_job": first}
    assert jobs_of(config, **state)["kimi-weights-job"] == first


@pytest.mark.parametrize(
    ("more", "is_left"),
    [
        ({"namespace": "moved"}, True),
        ({"cache": {"name": "faster", "storageClass": "nvme"}}, True),
        ({"cache": {"type": "hostPath", "path": "/mnt/nvme", "nodes": ["a"]}}, True),
        ({"name": "renamed"}, False),
        ({}, False),
    ],
)
def test_an_offline_preview_names_the_claim_that_is_left_behind(more, is_left):
    previous = {"namespace": "kimi-serving", "cacheClaim": "kimi-k3-weights"}
    config = {**INFERA, "namespace": "kimi-serving", **more}
    left = review(plan_of(config), previous, offline=True).cost.cache.left_behind
    assert left == [Storage("kimi-k3-weights", "kimi-serving")] * is_left
