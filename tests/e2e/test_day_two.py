"""The changes that follow a first deployment, on clusters with no spare GPU."""

import base64
import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor, wait

import psutil
import pytest

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import CONFIG_MAP, DEPLOYMENT, EVENT, JOB, POD, SECRET, SERVICE, Kind
from kimi_serving.kube._faults import gpus_held
from kimi_serving.kube._objects import is_deleting, is_finished, is_ready, labels_of, name_of
from kimi_serving.rehearsal._faults import Injected, inject
from kimi_serving.rehearsal._processes import session_members
from kimi_serving.stacks._config.secrets import Secret
from tests.fault_scenarios import failed_up
from tests.support import (
    GB300,
    INFERA,
    INFERA_PD,
    NIM_B300,
    NIM_H20,
    awaited_pods,
    cli,
    deployed_plan,
    eventually,
)

pytestmark = pytest.mark.long

TEXT = {"smoke": {"checks": ["text"]}}
WORKERS = {labels.ROLE: "worker"}


def _pods(stack, role=None):
    """The live engine pods, by uid."""
    selector = {labels.NAME: stack.stack, **({labels.ROLE: role} if role else {})}
    pods = stack.cluster.client.each(POD, stack.plan.namespace, selector)
    return {
        pod["metadata"]["uid"]: pod
        for pod in pods
        if labels.ENGINE in labels_of(pod) and not is_finished(pod)
    }


def _uids(stack, kind, purpose=""):
    found = stack.cluster.client.each(kind, stack.plan.namespace, {labels.NAME: stack.stack})
    return {item["metadata"]["uid"] for item in found if purpose in name_of(item)}


def _own_service(stack):
    return stack.cluster.client.get(SERVICE, stack.stack, stack.plan.namespace)["metadata"]["uid"]


def _command(stack, *arguments):
    return cli(arguments[0], stack.stack_file, *arguments[1:], env=stack.env)


def _status(stack):
    return json.loads(_command(stack, "status", "--json").stdout)


def test_update_roll_back_scale_switch_topology_pause_and_resume(cluster, rehearse):
    base = {**INFERA, **TEXT, "namespace": "day-two"}

    def change(config):
        return rehearse("live", config).up()

    stack = rehearse("live", base)
    stack.up()
    address, service = stack.base_url, _own_service(stack)
    first, asked = _pods(stack, "worker"), _uids(stack, JOB, "smoke")

    # The one node is full, so the old worker has to go first. That it is slow to is no fault.
    rehearse("live", {**base, "loadTimeout": "50s", "workers": {"env": {"BROKEN": "1"}}})
    assert (_status(stack)["state"], _status(stack)["matchesFile"]) == ("ready", False)
    broken = deployed_plan(stack).workload.groups[-1].labels
    old = labels_of(next(iter(first.values())))
    inject(
        cluster.folder,
        Injected("slow-stop", old, seconds=8),
        Injected("crash", broken, message="KeyError: BROKEN"),
    )
    failed_up(stack, "draining 1 pod", "[crash]")
    done = _command(stack, "status")
    assert done.returncode == 1
    assert all(text in done.stdout for text in ("failing", "| KeyError: BROKEN", "8 held"))

    inject(cluster.folder)
    assert "Smoke test passed" in change(base)
    assert _uids(stack, JOB, "smoke").isdisjoint(asked), "a rollback is asked again"
    staying = _pods(stack).keys()
    change({**base, "workers": {"replicas": 2}})
    assert len(_pods(stack).keys() - staying) == 1
    assert _pods(stack).keys() > staying

    disaggregated = {**INFERA_PD, "namespace": "day-two", "smoke": {"checks": ["roles"]}}
    inject(cluster.folder, Injected("unregistered", {labels.ROLE: "decode"}))
    rehearse("live", {**disaggregated, "smoke": {"checks": ["roles"], "settleTimeout": "2s"}})
    failed_up(stack, "no decode worker has registered (found: prefill)")
    inject(cluster.folder)
    assert "Smoke test passed: roles" in stack.up(), "a failed Job is run again"
    status = _status(stack)
    assert (status["state"], status["gpus"], status["matchesFile"]) == ("ready", 16, True)
    assert [role["role"] for role in status["roles"]] == ["frontend", "prefill", "decode"]
    assert status["portForward"].endswith("-n day-two port-forward service/live 8000:8000")
    deployments = [name_of(item) for item in cluster.client.each(DEPLOYMENT, "day-two")]
    assert len(set(deployments) - {"live-proxy"}) == len(_pods(stack)) == 3

    change({**disaggregated, "paused": True})
    assert (_pods(stack), _status(stack)["state"]) == ({}, "paused")
    downloads = _uids(stack, JOB, "download")
    change(base)
    assert (stack.base_url, _own_service(stack)) == (address, service)
    assert _uids(stack, JOB, "download") == downloads
    assert gpus_held(_pods(stack).values()) == 8

    jobs = _uids(stack, JOB)
    done = _command(stack, "smoke", "--check", "streaming", "--json")
    assert "Paris" in json.loads(done.stdout)["checks"]["streaming"], done.stderr
    assert _uids(stack, JOB) == jobs
    stack.require("preview", "--refresh", "--expect-no-changes")


def test_two_stacks_share_a_namespace_and_one_outlives_the_other(cluster, rehearse):
    config = {**INFERA, **TEXT, "namespace": "shared"}
    # The simulated node of each has room for its worker alone.
    first = rehearse("one", config)
    first.up()
    second = rehearse(
        "one-more",
        {**config, "workers": {"nodes": ["second"]}, "operators": {"infera": {"install": False}}},
    )
    second.up()
    assert first.outputs()["cacheClaim"] == second.outputs()["cacheClaim"]
    assert _pods(first).keys().isdisjoint(_pods(second))
    before = _pods(first).keys()

    second.destroy()

    assert (_pods(second), _pods(first).keys()) == ({}, before)
    assert _command(first, "smoke").returncode == 0
    first.require("preview", "--refresh", "--expect-no-changes")


def _everything_visible(stack, outputs):
    client, cluster = stack.cluster.client, stack.cluster
    seen = {
        "output": "\n".join(outputs),
        "state export": stack.require("stack", "export"),
        "outputs": stack.require("stack", "output", "--json"),
        "render": _command(stack, "render").stdout,
        "status": _command(stack, "status", "--json").stdout,
    }
    assert all(seen.values())
    for kind in (CONFIG_MAP, POD, JOB, DEPLOYMENT, EVENT, Kind.of(stack.plan.workload.engine)):
        seen[kind.kind] = json.dumps(list(client.each(kind)))
    seen["Secret metadata"] = json.dumps([item["metadata"] for item in client.each(SECRET)])
    for folder in (cluster.folder.part("logs"), cluster.folder.part("pulumi", "state"), stack.path):
        for file in folder.rglob("*"):
            if file.is_file():
                seen[str(file)] = file.read_text(errors="replace")
    return seen


def test_tokens_rotate_without_a_restart_and_show_nowhere(cluster, rehearse):
    keys = ("hfToken", "ngcApiKey", "apiKeys")
    config = {**NIM_B300, **TEXT, "namespace": "tokens", **dict.fromkeys(keys, Secret("dummy" * 4))}
    stack = rehearse("tokens", config)
    planted, outputs, command_lines, states = [], [], set(), []
    for turn in ("first", "second"):
        # A rehearsal puts dummies in place of secrets, so these go in afterwards.
        tokens = {key: f"nvapi-planted-{turn}-{key}" for key in keys}
        planted += tokens.values()
        for key, token in tokens.items():
            stack.require("config", "set", "--secret", f"kimi-serving:{key}", stdin=token)
        log = stack.path / "update.txt"
        with log.open("w") as output:
            update = psutil.Popen(
                stack.command("up", "--yes", "--diff"),
                cwd=stack.path,
                env=stack.env,
                stdout=output,
                stderr=output,
            )
            while update.poll() is None:
                command_lines |= _command_lines(update, cluster)
        outputs.append(log.read_text())
        assert update.returncode == 0, outputs[-1]
        states.append((_pods(stack).keys(), _uids(stack, JOB, "download")))
        stored = [item.get("data", {}) for item in cluster.client.each(SECRET, "tokens")]
        held = b"".join(base64.b64decode(value) for data in stored for value in data.values())
        assert all(token.encode() in held for token in tokens.values())

    assert states[0] == states[1]
    assert all(states[0])
    assert any("job.download" in line for line in command_lines)
    seen = _everything_visible(stack, outputs) | {"command lines": "\n".join(command_lines)}
    forms = [form for token in planted for form in (token, *_base64_forms(token))]
    assert [place for place, text in seen.items() if any(form in text for form in forms)] == []


def _command_lines(update, cluster):
    lines = set()
    with contextlib.suppress(psutil.Error):
        for process in [*session_members(cluster.folder.session), *update.children(True)]:
            lines.add(" ".join(process.cmdline()))
    time.sleep(0.1)
    return lines


def _base64_forms(token):
    """At each alignment that it can have inside a longer value."""
    return [base64.b64encode(token.encode()[shift:]).decode()[:-4] for shift in range(3)]


def _all_ready(pods, gpus):
    return gpus_held(filter(is_ready, pods)) == gpus


@pytest.mark.parametrize(
    ("config", "rank", "says"),
    [
        pytest.param(GB300, "-0-1", ("[rank-died]", "others are waiting"), id="dynamo"),
        pytest.param(NIM_H20, "-0-1", ("[nccl]", "died 2 times"), id="leader-worker-set"),
        pytest.param(NIM_B300, "", ("[nccl]", "died 2 times"), id="deployment"),
    ],
)
def test_a_dead_rank_is_named_and_destroy_waits_for_the_gpus(cluster, rehearse, config, rank, says):
    stack = rehearse(
        "ranks", {**config, "namespace": "ranks", "loadTimeout": "50s", "smoke": {"checks": []}}
    )
    # A group that is recreated whole gets a second try; ranks that are left waiting do not.
    times = 1 if "[rank-died]" in says else None
    dying = Injected("crash", WORKERS, 2, "NCCL error: remote process exited", rank, times)
    inject(cluster.folder, Injected("never-ready", WORKERS), dying)
    failed_up(stack, *says, "| NCCL error", "are still held")

    inject(cluster.folder)
    eventually(lambda: _all_ready(_pods(stack, "worker").values(), stack.plan.gpus))
    stack.up()  # The wait resumes, and holds no earlier crash against the pods.
    inject(cluster.folder, Injected("slow-stop", WORKERS, seconds=600))
    with ThreadPoolExecutor() as pool:
        destroy = pool.submit(stack.destroy)
        try:
            eventually(lambda: all(map(is_deleting, _pods(stack, "worker").values())))
            assert not wait([destroy], timeout=4).done
            assert gpus_held(_pods(stack).values()) == stack.plan.gpus
            # What the pods need in order to stop is still there.
            for item in stack.plan.platform.objects(stack.plan.engine):
                live = cluster.client.get(Kind.of(item), name_of(item), "ranks")
                assert item["kind"] != "ComputeDomain" or not is_deleting(live)
            for operator in stack.plan.installs.values():
                assert list(cluster.client.each(DEPLOYMENT, operator.namespace))
        finally:
            inject(cluster.folder)
        destroy.result()
    assert awaited_pods(cluster, "ranks") == []
