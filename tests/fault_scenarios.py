"""Each fault that the wait has to name: how to cause it, and what must be said."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._objects import condition, container_statuses, dig
from kimi_serving.rehearsal._faults import Injected
from tests.kube.engine_logs import vllm_failure

_NO_KV_CACHE = "ValueError: No available memory for the cache blocks."
_HOST_FILE = "hostPath type check failed: /usr/lib/x86_64-linux-gnu/libionic.so.1 is not a file"


def _any_container(test):
    return lambda pods: any(test(status) for pod in pods for status in container_statuses(pod))


def died(times):
    def deaths(status):
        return status["restartCount"] + (not dig(status, "state", "running"))

    return _any_container(lambda status: status.get("lastState") and deaths(status) >= times)


@dataclass(frozen=True)
class Scenario:
    name: str
    says: tuple[str, ...]
    certain: Callable
    """Of the new workers' pods: whether the fault shows in a way that a healthy start may not."""
    fault: dict = field(default_factory=dict)
    workers: dict = field(default_factory=dict)

    def injected(self, workload):
        """Aimed at the workers of this revision alone."""
        if not self.fault:
            return []
        aim = {key: workload.groups[-1].labels[key] for key in (labels.ENGINE, labels.REVISION)}
        return [Injected(labels=aim, **self.fault), Injected("never-ready", aim)]

    def overrides(self):
        """A new revision, so that there are new pods to go wrong."""
        return {"env": {"SCENARIO": self.name}, **self.workers}


WORKER_FAULTS = [
    Scenario(
        "crash",
        ("[crash]", "| ValueError: no such kernel", "died 2 times", "GPUs: 8 are still held"),
        died(2),
        {"kind": "crash", "message": "ValueError: no such kernel"},
    ),
    Scenario(
        "image",
        ("[image-pull]", "not found", "images.pullSecrets"),
        _any_container(lambda s: dig(s, "state", "waiting", "reason") == "ImagePullBackOff"),
        {"kind": "bad-image"},
    ),
    Scenario(
        "mount",
        ("[volume]", "libionic.so.1 is not a file"),
        lambda pods: any(pod["spec"].get("nodeName") for pod in pods),
        {"kind": "no-mount", "message": _HOST_FILE},
    ),
    Scenario("oom", ("[out-of-memory]", "resources.limits.memory"), died(2), {"kind": "oom"}),
    Scenario(
        "gpu-memory",
        ("[gpu-memory]", "rocm-smi --showpids"),
        died(2),
        {"kind": "crash", "message": "torch.OutOfMemoryError: HIP out of memory."},
    ),
    Scenario(
        "long-log",
        ("[kv-cache]", f"| {_NO_KV_CACHE}", "lower `max-model-len`"),
        died(2),
        {"kind": "crash", "message": vllm_failure(_NO_KV_CACHE)},
    ),
    Scenario(
        "probe",
        ("[startup-probe]", "raise `loadTimeout`"),
        died(1),
        {"kind": "never-ready"},
        {
            "patch": {
                "containers": [
                    {"name": "main", "startupProbe": {"periodSeconds": 1, "failureThreshold": 1}}
                ]
            }
        },
    ),
    Scenario(
        "evicted",
        ("[evicted]", "ephemeral-storage", "image disk"),
        lambda pods: sum(dig(pod, "status", "reason") == "Evicted" for pod in pods) > 1,
        {"kind": "evict", "seconds": 1},
    ),
    Scenario(
        "unschedulable",
        ("[unschedulable]", "Insufficient cpu", "GPUs: none is held"),
        lambda pods: any(condition(p, "PodScheduled").get("status") == "False" for p in pods),
        workers={"resources": {"requests": {"cpu": "999"}, "limits": {"cpu": "999"}}},
    ),
    Scenario(
        "rejected",
        ("[operator-rejected]", "only its log says so", "restartPolicy"),
        lambda pods: True,
        workers={"patch": {"restartPolicy": "Never"}},
    ),
    Scenario(
        "pod-rejected",
        ("[pod-rejected]", "no PriorityClass with name absent"),
        lambda pods: True,
        workers={"patch": {"priorityClassName": "absent"}},
    ),
]
# Apart from those, since a queue may rightly hold a pod for minutes.
GATED = Scenario(
    "gated",
    ("[scheduling-gated]", "example.com/queue", "non-empty scheduling gates"),
    lambda pods: any(pod["spec"].get("schedulingGates") for pod in pods),
    workers={"patch": {"schedulingGates": [{"name": "example.com/queue"}]}},
)


def failed_up(stack, *says):
    """Run `pulumi up`, which must fail, cleanly, saying all of that."""
    started = time.monotonic()
    done = stack.pulumi("up", "--yes", "--skip-preview")
    print(f"{time.monotonic() - started:.0f} s\n{done.stdout.partition('Diagnostics:')[2]}")
    assert done.returncode != 0, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    assert [text for text in (*says, "Next: ") if text not in done.stdout] == [], done.stdout
    return done.stdout
