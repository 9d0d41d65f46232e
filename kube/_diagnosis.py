"""Why a pod has not started, or has not stopped."""

import functools
import re
import time

from . import _labels as labels
from ._client import CLAIM, POD, Client
from ._events import Events, last_seen, readable, repeated_for, seconds_of
from ._faults import AT_ONCE, BRIEF, CONTROLLER_ROUND, NEVER, SLOW, Fault, tidy
from ._objects import (
    KubeObject,
    condition,
    container_statuses,
    dig,
    gpus_of,
    is_deleting,
    is_finished,
    is_ready,
    is_true,
    labels_of,
    name_of,
)

FREE_THE_DISK = (
    "free or enlarge the node's image disk: engine images take tens of gigabytes. "
    "Then run `pulumi up` again."
)
_PULL_STATES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_PULL_REFUSED = re.compile(
    r"not found|manifest unknown|unauthorized|denied|forbidden|no match for platform|"
    r"authorization failed|InvalidImageName|ErrImageNeverPull|no space left",
    re.IGNORECASE,
)
_PULL_TRIES = 3
_CREATE_STATES = ("CreateContainerConfigError", "CreateContainerError")
_SETUP_FAILURES = (
    "FailedMount",
    "FailedAttachVolume",
    "FailedCreatePodSandBox",
    "FailedPrepareDynamicResources",
)
_SETUP_SUCCESSES = ("SuccessfulAttachVolume", "Pulling", "Pulled")
_MOUNT_REFUSED = re.compile(
    r'(secret|configmap) "[^"]*" not found|type check failed|non-existent|access denied',
    re.IGNORECASE,
)
_STILL_PROVISIONING = re.compile("DeadlineExceeded|Aborted|in progress", re.IGNORECASE)
# The cluster autoscaler's words, and Karpenter's.
_NODE_COMING = ("TriggeredScaleUp", "Nominated")
_NO_NODE_COMING = ("NotTriggerScaleUp", "FailedScaleUp")


class Scene:
    """One look at a namespace. Beyond the pods it is given, it reads only what a doubt needs."""

    def __init__(self, client: Client, namespace: str) -> None:
        self.client = client
        self.namespace = namespace
        self.events = Events(client, namespace)

    @functools.cached_property
    def neighbours(self) -> list[KubeObject]:
        return readable(self.client, POD, self.namespace)

    @functools.cached_property
    def claims(self) -> dict[str, KubeObject]:
        return {name_of(claim): claim for claim in readable(self.client, CLAIM, self.namespace)}


def start_fault(scene: Scene, pod: KubeObject, room_coming: bool = False) -> Fault | None:
    """What keeps a container from starting. `room_coming`: the caller knows of a node to come."""
    if is_ready(pod) or is_finished(pod) or is_deleting(pod):
        return None
    if not pod["spec"].get("nodeName"):
        return _unplaced(scene, pod, room_coming)
    for status in container_statuses(pod):
        waiting = dig(status, "state", "waiting", default={})
        if waiting.get("reason") in _PULL_STATES:
            return _unpulled(scene, pod, status["image"], waiting)
        if waiting.get("reason") in _CREATE_STATES:
            return Fault(
                "container-config",
                name_of(pod),
                f"container {status['name']} cannot be created: {waiting.get('message', '')}",
                "create what it names, or correct `env` or `patch`.",
                patience=BRIEF,
            )
    return _unmounted(scene, pod)


def _unpulled(scene: Scene, pod: KubeObject, image: str, waiting: KubeObject) -> Fault:
    failures = [
        event
        for event in scene.events.of(pod, "Failed")
        if event.get("message", "").startswith("Failed to pull")
    ]
    # A back-off's own message may not say why.
    why = failures[-1]["message"] if failures else waiting.get("message", "")
    refused = _PULL_REFUSED.search(f"{waiting['reason']} {why}")
    tries = sum(event.get("count") or 1 for event in failures)
    return Fault(
        "image-pull",
        name_of(pod),
        f"the image {image} cannot be pulled: {why}",
        FREE_THE_DISK
        if "no space left" in why
        else "check the image's name, `images.registry` and `images.pullSecrets`.",
        patience=BRIEF if refused or tries >= _PULL_TRIES else NEVER,
    )


def _unmounted(scene: Scene, pod: KubeObject) -> Fault | None:
    if dig(pod, "status", "phase") != "Pending" or is_true(pod, "PodReadyToStartContainers"):
        return None
    events = scene.events.of(pod, *_SETUP_FAILURES, *_SETUP_SUCCESSES)
    mended = max((last_seen(e) for e in events if e["reason"] in _SETUP_SUCCESSES), default=-1)
    failures = [event for event in events if last_seen(event) > mended]
    if not failures:
        return None

    def is_certain(event: KubeObject) -> bool:
        message = event.get("message", "")
        # A disk that moves between nodes, or a ComputeDomain whose last pod is still coming.
        if "Multi-Attach" in message or event["reason"] == "FailedPrepareDynamicResources":
            return False
        return repeated_for(event) >= (BRIEF if _MOUNT_REFUSED.search(message) else SLOW)

    event = max(reversed(failures), key=is_certain)
    is_volume = event["reason"] in ("FailedMount", "FailedAttachVolume")
    what = "a volume cannot be mounted" if is_volume else "its network or devices cannot be set up"
    return Fault(
        "volume" if is_volume else "pod-setup",
        name_of(pod),
        f"{what} on {pod['spec']['nodeName']}: {event.get('message', '')}",
        "create what it names, or check the driver on that node.",
        patience=AT_ONCE if is_certain(event) else NEVER,
    )


def _unplaced(scene: Scene, pod: KubeObject, room_coming: bool) -> Fault | None:
    names = [dig(v, "persistentVolumeClaim", "claimName") for v in pod["spec"].get("volumes", [])]
    claims = [claim for name in names if name and (claim := scene.claims.get(name))]
    unbound = [claim for claim in claims if dig(claim, "status", "phase") == "Pending"]
    for claim in unbound:
        for event in scene.events.of(claim, "ProvisioningFailed", "FailedBinding")[-1:]:
            if not _STILL_PROVISIONING.search(why := event.get("message", "")):
                return Fault(
                    "volume",
                    name_of(pod),
                    f"the claim {name_of(claim)} gets no volume: {why}",
                    "check its storage class, its access mode and that class's driver.",
                    patience=CONTROLLER_ROUND,
                )
    if condition(pod, "PodScheduled").get("reason") != "Unschedulable":
        return None
    why = _refusal(pod)
    coming = room_coming or (unbound and "unbound" in why) or _room_is_coming(scene, pod)
    evicted = [other for other in scene.neighbours if dig(other, "status", "reason") == "Evicted"]
    return Fault(
        "unschedulable",
        name_of(pod),
        f"cannot be scheduled: {why}",
        "free or add nodes, or correct `nodes`, `nodeSelector`, `tolerations` or `resources` "
        "(under the role, or under `jobs`). Then run `pulumi up` again.",
        "\n".join(eviction_of(other) for other in evicted[-1:] if "taint" in why),
        NEVER if coming else CONTROLLER_ROUND,
    )


def _refusal(pod: KubeObject) -> str:
    """The scheduler's reasons, less its account of the remedies that it tried."""
    message = condition(pod, "PodScheduled").get("message", "")
    return re.split(" preemption:| no new claims to deallocate", message)[0]


def _room_is_coming(scene: Scene, pod: KubeObject) -> bool:
    scaling = scene.events.of(pod, *_NODE_COMING, *_NO_NODE_COMING)
    return bool(
        (scaling and scaling[-1]["reason"] in _NODE_COMING)
        or dig(pod, "status", "nominatedNodeName")
        or any(_is_leaving(other) and _competes(other, pod) for other in scene.neighbours)
    )


def _competes(other: KubeObject, pod: KubeObject) -> bool:
    """The comings and goings of unrelated pods must not put the verdict off for ever."""
    is_ours = labels_of(other).get(labels.NAME) == labels_of(pod).get(labels.NAME)
    return is_ours or gpus_of(other["spec"]) > 0


def _is_leaving(pod: KubeObject) -> bool:
    """A pod that has hung for a while is no promise of room."""
    return is_deleting(pod) and not is_finished(pod) and _overdue_seconds(pod) < 2 * SLOW


def _overdue_seconds(pod: KubeObject) -> float:
    # The deletion timestamp is the end of the grace period.
    return time.time() - seconds_of(pod["metadata"]["deletionTimestamp"])


def eviction_of(pod: KubeObject) -> str:
    status = pod["status"]
    where = f"{name_of(pod)} on {pod['spec'].get('nodeName')}"
    return f"{where}: {status.get('reason')}: {status.get('message', '').strip()}"


def gpu_processes_command(pod: KubeObject) -> str:
    limits = [dig(item, "resources", "limits", default={}) for item in pod["spec"]["containers"]]
    return "rocm-smi --showpids" if any("amd.com/gpu" in item for item in limits) else "nvidia-smi"


def stop_fault(pod: KubeObject) -> Fault | None:
    """A deleted pod that has outlived its grace period."""
    if not is_deleting(pod) or is_finished(pod) or _overdue_seconds(pod) < 0:
        return None
    node, gpus = pod["spec"].get("nodeName"), gpus_of(pod["spec"])
    processes = f", and end what `{gpu_processes_command(pod)}` lists there" if gpus else ""
    return Fault(
        "stuck-terminating",
        name_of(pod),
        f"was deleted and does not stop, so it still holds {gpus or 'no'} GPUs on {node}",
        f"check the node {node}{processes}. Forcing the deletion frees no GPU memory.",
        patience=SLOW,
    )


def last_end(status: KubeObject) -> KubeObject:
    return dig(status, "state", "terminated") or dig(status, "lastState", "terminated", default={})


def is_down(status: KubeObject) -> bool:
    """Dead, and not yet restarted. An init container that has done its work is not."""
    finished = dig(status, "state", "terminated", "exitCode") == 0
    return bool(last_end(status)) and not finished and not dig(status, "state", "running")


def deaths_of(status: KubeObject) -> int:
    # The count rises only when the next run starts, up to five minutes later.
    return status["restartCount"] + is_down(status)


def fault_of(client: Client, pod: KubeObject) -> Fault | None:
    """Why this pod will not become Ready, if that is certain. For callers that keep no history."""
    for status in container_statuses(pod):
        if is_down(status) and deaths_of(status) > 1:
            return Fault(
                "crash",
                name_of(pod),
                f"container {status['name']} has crashed {deaths_of(status)} times",
                "correct what its log names, and run `pulumi up` again.",
                log_of(client, pod, status["name"]),
            )
    fault = start_fault(Scene(client, pod["metadata"]["namespace"]), pod)
    age = time.time() - seconds_of(pod["metadata"]["creationTimestamp"])
    return fault if fault and age >= fault.patience else None


def log_of(client: Client, pod: KubeObject, container: str, previous: bool = False) -> str:
    return tidy(client.logs(pod, container, previous=previous))


def phase_of(pod: KubeObject) -> str:
    """A few words on what the pod is doing now."""
    if is_deleting(pod):
        return "stopping"
    if is_ready(pod):
        return "ready"
    if not pod["spec"].get("nodeName"):
        why = _refusal(pod)
        return f"waiting for a node ({why})" if why else "waiting for a node"
    statuses = container_statuses(pod)
    waits = [dig(status, "state", "waiting", "reason") for status in statuses]
    if any(reason in _PULL_STATES for reason in waits):
        return "retrying an image pull"
    if "CrashLoopBackOff" in waits:
        return "restarting"
    if dig(pod, "status", "phase") == "Running":
        restarted = any(status["restartCount"] for status in statuses)
        return "loading after a restart" if restarted else "loading"
    if any(dig(status, "state", "running") for status in statuses):
        return "initialising"
    return "pulling images and mounting volumes"
