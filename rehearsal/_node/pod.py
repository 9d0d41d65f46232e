"""The life of one pod: pull, mount, init containers, containers, restarts."""

import contextlib
import math
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from ...components._weights.pod_patches import CHECK_CONTAINER
from ...kube._client import POD, ClusterError
from ...kube._objects import KubeObject, dig, name_of
from .._processes import poll
from .._simulation import Simulation
from .container import Container
from .hooks import post_start, pre_stop
from .images import PulledImages
from .injected_faults import InjectedFaults, now
from .programs import start_program
from .programs.base import Program
from .volumes import Missing, volume_folder

_TICK_SECONDS = 0.2
_BACK_OFF_SECONDS = 2
_SYNC_SECONDS = 5  # A real kubelet refreshes a mounted Secret about once a minute.
_EVICTED = {"reason": "Evicted", "message": "The node was low on resource: ephemeral-storage."}


@dataclass
class _ContainerStatus:
    spec: KubeObject
    state: KubeObject = field(default_factory=lambda: {"waiting": {"reason": "ContainerCreating"}})
    last_state: KubeObject = field(default_factory=dict)
    restarts: int = 0
    ready: bool = False
    running: Container | None = None
    program: Program | None = None
    hook: Program = field(default_factory=Program)
    started: float = 0
    next_start: float = 0

    @property
    def exit_code(self) -> int | None:
        return self.state.get("terminated", {}).get("exitCode")

    def status(self) -> KubeObject:
        return {
            "name": self.spec["name"],
            "image": self.spec["image"],
            "imageID": "",
            "state": self.state,
            "lastState": self.last_state,
            "restartCount": self.restarts,
            "ready": self.ready,
            "started": self.ready,
        }


class PodRunner(threading.Thread):
    def __init__(self, simulation: Simulation, images: PulledImages, pod: KubeObject) -> None:
        super().__init__(daemon=True)
        self.stopping = threading.Event()
        self._simulation = simulation
        self._images = images
        self._pod = pod
        self._ip = simulation.new_pod_ip()
        self._scratch = simulation.folder.part("pods", pod["metadata"]["uid"])
        self._init = [_ContainerStatus(spec) for spec in pod["spec"].get("initContainers", [])]
        self._main = [_ContainerStatus(spec) for spec in pod["spec"]["containers"]]
        self._volumes: dict[str, Path] | None = None
        self._reported: KubeObject | None = None
        self._start_time = now()
        self._admitted = self._synced = time.monotonic()
        self._faults = InjectedFaults(simulation, pod)
        self._evicted = False
        self._annotations = dig(pod, "metadata", "annotations")

    def run(self) -> None:
        try:
            while not self.stopping.is_set():
                try:
                    self._advance()
                    self._report()
                    if self._phase() in ("Succeeded", "Failed"):
                        break
                except ClusterError:
                    pass  # The API server is restarting, and containers carry on.
                self.stopping.wait(_TICK_SECONDS)
        finally:
            self._shut_down()

    def _advance(self) -> None:
        if self._faults.strikes("evict", self._admitted):
            self._evicted = True
            self.stopping.set()
            return
        if self._volumes is None:
            try:
                if fault := self._faults.injected("no-mount"):
                    raise Missing(fault.message)
                self._volumes = {
                    volume["name"]: volume_folder(
                        self._simulation, self._pod, volume, self._scratch
                    )
                    for volume in self._pod["spec"].get("volumes", [])
                }
            except Missing as error:
                self._faults.tell("FailedMount", f"MountVolume.SetUp failed: {error}")
                return
        self._refresh_volumes()
        for container in self._init:
            self._run_job(container)
            if container.exit_code != 0:
                return
        for container in self._main:
            self._run_job(container)

    def _refresh_volumes(self) -> None:
        """As the kubelet does: now and then, and whenever the pod has changed."""
        live = self._simulation.informer(POD).by_uid(self._pod["metadata"]["uid"])
        notes, seen = dig(live, "metadata", "annotations"), self._annotations
        if notes == seen and time.monotonic() - self._synced < _SYNC_SECONDS:
            return
        self._synced, self._annotations = time.monotonic(), notes
        for volume in self._pod["spec"].get("volumes", []):
            if "secret" in volume or dig(volume, "configMap", "optional"):
                with contextlib.suppress(Missing):
                    volume_folder(self._simulation, self._pod, volume, self._scratch)

    def _run_job(self, container: _ContainerStatus) -> None:
        if container.exit_code is not None:
            return
        if container.program is None and time.monotonic() >= container.next_start:
            self._start(container)
        if container.program is None:
            return
        code = container.program.exit_code()
        if code is not None:
            self._exited(container, code)
        elif hook_code := container.hook.exit_code():
            self._faults.tell("FailedPostStartHook", "PostStartHook failed")
            self._exited(container, 143)
        elif hook_code == 0 and not self._killed(container):
            container.ready = self._probes_pass(container) and container.program.is_ready()

    def _killed(self, container: _ContainerStatus) -> bool:
        """End it, if a fault or its startup probe says so."""
        assert container.running
        name, probe = container.spec["name"], container.spec.get("startupProbe")
        if name == "main" and (crash := self._faults.strikes("crash", container.started)):
            container.running.say(crash.message)
            self._exited(container, 1)
        elif name == "main" and self._faults.strikes("oom", container.started):
            self._exited(container, 137, reason="OOMKilled")
        elif (
            probe and not container.ready and time.monotonic() - container.started > _budget(probe)
        ):
            self._faults.tell(
                "Killing", f"Container {name} failed startup probe, will be restarted"
            )
            self._exited(container, 137)
        return container.program is None

    def _start(self, container: _ContainerStatus) -> None:
        if container.spec["name"] != CHECK_CONTAINER and self._faults.injected("bad-image"):
            image = container.spec["image"]
            self._faults.tell("Failed", f'Failed to pull image "{image}": not found')
            waiting = {"reason": "ImagePullBackOff", "message": f'Back-off pulling image "{image}"'}
            container.state = {"waiting": waiting}
            return
        if not self._images.pull(self._pod, container.spec["image"]):
            return
        root = self._scratch / ".roots" / container.spec["name"]
        try:
            running = Container(
                self._simulation, self._pod, container.spec, self._ip, root, self._volumes or {}
            )
            if running.log.exists():
                running.log.replace(running.log.with_suffix(".old"))
            _message_file(running).unlink(missing_ok=True)
            container.program = start_program(running)
            container.hook = post_start(running)
        except Missing as error:
            waiting = {"reason": "CreateContainerConfigError", "message": str(error)}
            container.state = {"waiting": waiting}
            return
        container.restarts += container.running is not None
        container.running, container.started = running, time.monotonic()
        container.state = {"running": {"startedAt": now()}}

    def _probes_pass(self, container: _ContainerStatus) -> bool:
        if container.ready:
            return True
        slow = self._faults.injected("slow-start")
        loading = slow and time.monotonic() - container.started < slow.seconds
        return not loading and not self._faults.injected("never-ready")

    def _exited(
        self,
        container: _ContainerStatus,
        code: int,
        may_restart: bool = True,
        reason: str = "Error",
    ) -> None:
        assert container.running and container.program
        container.program.stop()
        container.hook.stop()
        ended = {
            "exitCode": code,
            "reason": reason if code else "Completed",
            "message": _termination_message(container.running, code),
            "startedAt": container.state["running"]["startedAt"],
            "finishedAt": now(),
        }
        container.program, container.ready = None, False
        policy = self._pod["spec"]["restartPolicy"]
        again = policy != "Never" if code else policy == "Always" and not container.running.is_init
        if again and may_restart:
            container.last_state = {"terminated": ended}
            container.state = {"waiting": {"reason": "CrashLoopBackOff"}}
            slow = self._faults.injected("slow-restart")
            container.next_start = time.monotonic() + (slow.seconds if slow else _BACK_OFF_SECONDS)
        else:
            container.state = {"terminated": ended}

    def _phase(self) -> str:
        if self._evicted or any(container.exit_code for container in self._init):
            return "Failed"
        codes = [container.exit_code for container in self._main]
        if None not in codes:
            return "Failed" if any(codes) else "Succeeded"
        if self.stopping.is_set():
            return "Failed"
        return "Running" if all(container.running for container in self._main) else "Pending"

    def _report(self) -> None:
        ready = all(container.ready for container in self._main)
        holds = {
            "Initialized": all(container.exit_code == 0 for container in self._init),
            "ContainersReady": ready,
            "Ready": ready,
        }
        status = {
            "phase": self._phase(),
            **(_EVICTED if self._evicted else {}),
            "podIP": self._ip,
            "podIPs": [{"ip": self._ip}],
            "startTime": self._start_time,
            "conditions": [{"type": kind, "status": str(value)} for kind, value in holds.items()],
            "initContainerStatuses": [container.status() for container in self._init],
            "containerStatuses": [container.status() for container in self._main],
        }
        if status == self._reported:
            return
        metadata = self._pod["metadata"]
        stamped = [{**entry, "lastTransitionTime": now()} for entry in status["conditions"]]
        self._simulation.client.request(
            "PATCH",
            POD.path(metadata["namespace"], name_of(self._pod)) + "/status",
            {"metadata": {"uid": metadata["uid"]}, "status": {**status, "conditions": stamped}},
            content_type="application/strategic-merge-patch+json",
        )
        self._reported = status

    def _shut_down(self) -> None:
        asked = time.monotonic()
        while self.stopping.is_set() and (slow := self._faults.injected("slow-stop")):
            if time.monotonic() - asked > slow.seconds:
                break
            time.sleep(_TICK_SECONDS)
        if self.stopping.is_set() and not self._evicted:
            deadline = asked + self._pod["spec"]["terminationGracePeriodSeconds"]
            with ThreadPoolExecutor() as pool:
                list(pool.map(lambda container: _stop_gracefully(container, deadline), self._main))
        for container in [*self._init, *self._main]:
            if container.program:
                self._exited(container, 137, may_restart=False)
        with contextlib.suppress(ClusterError):  # The pod may be gone already.
            self._report()
        shutil.rmtree(self._scratch, ignore_errors=True)


def _stop_gracefully(container: _ContainerStatus, deadline: float) -> None:
    """Its preStop hook, then its stop signal, within the grace period."""
    if (program := container.program) is None:
        return
    if container.running:
        pre_stop(container.running, program, deadline)
    if seconds := program.terminate():
        time.sleep(_TICK_SECONDS)
        # A program that gives a time takes all of it. Any other ends when it is idle.
        left = min(seconds, deadline - time.monotonic())
        poll(lambda: seconds == math.inf and not program.is_busy(), left)


def _budget(probe: KubeObject) -> int:
    return probe.get("initialDelaySeconds", 0) + probe["periodSeconds"] * probe["failureThreshold"]


def _message_file(running: Container) -> Path:
    return running.path(running.spec.get("terminationMessagePath", "/dev/termination-log"))


def _termination_message(running: Container, code: int) -> str:
    file = _message_file(running)
    if file.exists():
        return file.read_text(errors="replace")[:4096]
    falls_back = running.spec.get("terminationMessagePolicy") == "FallbackToLogsOnError"
    return (
        running.log.read_text(errors="replace")[-2048:]
        if code and falls_back and running.log.exists()
        else ""
    )
