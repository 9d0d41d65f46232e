"""What `weights.checkAtStart` puts into pods, and what the preview says about it."""

import pytest

from kimi_serving.components._weights import pod_patches
from kimi_serving.kube._objects import dig, name_of, values_under
from kimi_serving.stacks._checks.kubernetes.role_changes import role_changes
from kimi_serving.stacks._config.secrets import Secret
from tests.support import (
    INFERA,
    K26,
    KUBERNETES_TARGETS,
    config_for,
    main_of,
    plan_of,
    pod_of,
    problems_of,
    target_id,
)

OFF = {"checkAtStart": False}
EXISTING = {"type": "existing", "claim": "training-output"}
PLAIN = {**K26, "platform": "kubernetes"}


def check_in(pod):
    return next((c for c in pod.get("initContainers", []) if c["name"] == "check-weights"), None)


def hook_of(plan, role="worker"):
    return dig(main_of(plan, role), "lifecycle", "postStart")


@pytest.mark.parametrize("target", KUBERNETES_TARGETS, ids=target_id)
def test_every_pod_that_mounts_the_weights_checks_them_by_default(target):
    config = config_for(target)
    assert problems_of(config, cache=EXISTING) == {}
    for cache in ({}, EXISTING):
        plan = plan_of(config, cache=cache)
        maps = {name_of(item) for item in plan.documents() if item["kind"] == "ConfigMap"}
        for group in plan.workload.groups:
            claims = [*values_under(group.spec, "claimName")].count(plan.weights.cache.claim)
            assert claims == bool(check_in(group.spec)) >= (group.role != "frontend")
            assert bool(hook_of(plan, group.role)) == bool(cache and claims)
            scripts = [v for v in group.spec.get("volumes", []) if "script" in v["name"]]
            assert {volume["configMap"]["name"] for volume in scripts} <= maps
    off = plan_of(config, cache=EXISTING, weights=OFF)
    assert not any(check_in(g.spec) or hook_of(off, g.role) for g in off.workload.groups)


@pytest.mark.parametrize(
    "more",
    [
        {"weights": {"source": "/runs/final"}},
        {"weights": {"draftSource": "/runs/draft"}},
        {"cache": {"type": "hostPath", "path": "/mnt/nvme", "nodes": ["a"]}},
    ],
)
def test_a_restarted_container_checks_too_where_files_may_have_an_original(more):
    main = main_of(plan_of(K26, **more, rollout={"drain": "1m"}), "frontend")
    assert main["lifecycle"].keys() == {"postStart", "preStop"}


def test_a_hook_of_the_user_s_own_is_left_whole():
    theirs = {"httpGet": {"path": "/started", "port": 9000}}
    patch = {"containers": [{"name": "main", "lifecycle": {"postStart": theirs}}]}
    assert hook_of(plan_of(PLAIN, cache=EXISTING, workers={"patch": patch})) == theirs


def test_a_claim_that_a_patch_makes_read_only_is_still_listed_once():
    volume = {"name": "model-cache", "persistentVolumeClaim": {"readOnly": True}}
    pod = pod_of(plan_of(PLAIN, workers={"patch": {"volumes": [volume]}}), "worker")
    assert check_in(pod) and len([*values_under(pod, "claimName")]) == 1


def test_a_guaranteed_pod_stays_guaranteed():
    amounts = {"cpu": "64", "memory": "1Ti"}
    resources = {"requests": amounts, "limits": amounts}
    pod = pod_of(plan_of(PLAIN, workers={"resources": resources}), "worker")
    assert check_in(pod)["resources"] == resources


def test_an_edit_of_the_script_changes_no_pod(monkeypatch):
    before = plan_of(INFERA, cache=EXISTING, weights={"checkAtStart": True})
    monkeypatch.setattr(pod_patches, "script_files", lambda module: {f"{module}.py": "edited"})
    after = plan_of(INFERA, cache=EXISTING, weights={"checkAtStart": True})
    assert after.workload == before.workload
    assert {"start_check.py": "edited"} in [item.get("data") for item in after.documents()]


def test_a_stack_without_the_check_can_have_a_canary():
    split = {"rollout": {"strategy": "blueGreen"}, "apiKeys": Secret("k" * 32)}
    canary = {"weight": 5, "weights": {"revision": "v2"}}
    assert not check_in(pod_of(plan_of(K26 | split, weights=OFF, canary=canary).canary, "worker"))


@pytest.mark.parametrize("cache", [{}, EXISTING])
def test_the_preview_gives_the_key_as_the_one_reason_for_the_restart(cache):
    off, on = (plan_of(INFERA, cache=cache, weights=w).workload.engine for w in (OFF, {}))
    for before, after, says in ((off, on, "adds"), (on, off, "no longer")):
        (reason,) = role_changes("worker", before, after, lambda _: None, lambda _: None)
        assert "weights.checkAtStart" in reason and says in reason


def test_a_guard_that_comes_with_it_is_one_more_reason():
    plain = {**K26, "platform": "kubernetes", "apiKeys": Secret("k" * 32)}
    kept = plan_of(plain, weights=OFF, engineKey=False).workload.engine
    new = plan_of(plain).workload.engine
    for before, after, says in ((kept, new, "adds"), (new, kept, "no longer")):
        reasons = role_changes("worker", before, after, lambda _: None, lambda _: None)
        assert [str(reason).split()[0] for reason in reasons] == [
            *("weights.checkAtStart", "engineKey", "--host", "--port")
        ]
        assert says in reasons[0] and says in reasons[1]
