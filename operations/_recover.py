"""Clears what a killed update left: Pulumi's lock, its pending operations, and their objects."""

import contextlib
import copy
import json
import shutil
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import psutil

from ..inputs._problems import Refused
from ..kube import _heartbeat as heartbeat
from ..kube import _labels as labels
from ..kube._client import NAMESPACE, SECRET, Client, ClusterError, Kind
from ..kube._objects import dig, labels_of, name_of
from ..stacks._config.stack import read_stack_file
from ..stacks._plan.base import Plan
from ..stacks._plan.kubernetes.plan import KubernetesPlan
from ..stacks._plan.planner import plan_stack

_WAIT = "Wait for it, or stop it with Ctrl-C."
_RELEASE = "kubernetes:helm.sh/v3:Release"
_UPDATES = {"up", "update", "destroy", "down", "dn", "refresh", "import"}


@dataclass(frozen=True)
class RecoveryStep:
    description: str
    run: Callable[[], object]


class _Pulumi:
    def __init__(self, folder: Path, stack: str) -> None:
        if not shutil.which("pulumi"):
            raise Refused.because("pulumi", "is not on PATH. Install the Pulumi CLI.")
        self.folder, self.stack = folder.resolve(), stack

    def run(self, *arguments: str, stdin: str = "") -> str:
        return self._run(*arguments, "--stack", self.stack, stdin=stdin)

    def _run(self, *arguments: str, stdin: str = "") -> str:
        command = ["pulumi", *arguments, "--non-interactive"]
        done = subprocess.run(command, cwd=self.folder, input=stdin, capture_output=True, text=True)
        if done.returncode:
            raise Refused.because(f"pulumi {arguments[0]}", (done.stderr or done.stdout).strip())
        return done.stdout

    def unlock(self) -> None:
        try:
            self.run("cancel", "--yes")
        except Refused as refusal:
            # Pulumi Cloud says so where there is no lock; other backends say nothing.
            if not any(words in str(refusal) for words in ("already completed", "never been")):
                raise

    def emptied_attributes(self, project: str) -> Path | None:
        """A file backend empties and rewrites a checkpoint's `.attrs` file on each save. Pulumi
        cannot read the checkpoint beside an empty one, and can without one."""
        url = json.loads(self._run("whoami", "--json"))["url"]
        if not url.startswith("file://"):
            return None
        backend = Path(unquote(url.removeprefix("file://").partition("?")[0])).expanduser()
        stacks = (self.folder / backend / ".pulumi" / "stacks").resolve()
        name = self.stack.rpartition("/")[2]
        files = (
            folder / f"{name}{suffix}.attrs"
            for folder in (stacks / project, stacks)  # Older backends have no project folders.
            for suffix in (".json", ".json.gz")
        )
        return next((file for file in files if file.exists() and not file.stat().st_size), None)

    def running_here(self) -> int | None:
        """The process id of an update of this stack on this machine."""
        for process in psutil.process_iter(["name", "cmdline", "cwd"]):
            words = [word.removeprefix("--stack=") for word in process.info["cmdline"] or []]
            is_update = process.info["name"] == "pulumi" and _UPDATES & set(words[1:])
            if not is_update or process.info["cwd"] != str(self.folder):
                continue
            names_one = any(w.startswith("--stack") or w == "-s" for w in process.info["cmdline"])
            if not names_one or self.stack.rpartition("/")[2] in (
                word.rpartition("/")[2] for word in words
            ):
                return process.pid
        return None


def recovery_steps(file: Path, stack: str | None = None) -> Iterator[RecoveryStep]:
    """Only reads. `stack` is Pulumi's full name of it. Refuses while an update is running.

    Where the state is unreadable, the later steps are found only once the first has been run."""
    plan = plan_stack(read_stack_file(file))
    pulumi = _Pulumi(file.parent, stack or plan.stack.name)
    if pid := pulumi.running_here():
        raise Refused.because(str(file), f"an update is running here, as process {pid}. {_WAIT}")
    if emptied := pulumi.emptied_attributes(plan.stack.project):
        description = f"delete {emptied}, an empty file that hides the state, then read the state"
        yield RecoveryStep(description, emptied.unlink)
        if emptied.exists():
            return
    yield from _state_steps(pulumi, plan)


def _state_steps(pulumi: _Pulumi, plan: Plan) -> list[RecoveryStep]:
    exported = json.loads(pulumi.run("stack", "export"))
    state = exported["deployment"] or {}
    pending = state.get("pending_operations") or []
    on_cluster = list(_cluster_steps(plan, state)) if isinstance(plan, KubernetesPlan) else []
    unfinished = ", ".join(
        f"{op['type']} {op['resource']['urn'].rpartition('::')[2]}" for op in pending
    )
    refresh = ("refresh", "--yes", "--skip-preview", "--clear-pending-creates")
    return [
        RecoveryStep("release Pulumi's lock on the stack, if it is held", pulumi.unlock),
        *on_cluster,
        *_replacement_steps(pulumi, exported),
        RecoveryStep(
            f"refresh the state (unfinished: {unfinished or 'nothing'})",
            lambda: pulumi.run(*refresh),
        ),
    ]


def _replacement_steps(pulumi: _Pulumi, exported: dict[str, Any]) -> Iterator[RecoveryStep]:
    """A refresh passes over a resource that was deleted to be replaced, and Pulumi 3.125 then
    writes an invalid state in the next update. Without the mark, the refresh finds it gone."""
    cleaned = copy.deepcopy(exported)
    resources = dig(cleaned, "deployment", "resources", default=[])
    if names := [r["urn"].rpartition("::")[2] for r in resources if r.pop("pendingReplacement", 0)]:
        description = f"unmark what was half replaced: {', '.join(names)}"
        yield RecoveryStep(
            description, lambda: pulumi.run("stack", "import", stdin=json.dumps(cleaned))
        )


def _cluster_steps(plan: KubernetesPlan, state: dict[str, Any]) -> Iterator[RecoveryStep]:
    client = plan.connect()
    resources = state.get("resources") or []
    _require_same_cluster(client, resources)
    with contextlib.suppress(ClusterError):  # Without the right, no update could write one either.
        if heartbeat.is_beating(client, plan.namespace, plan.name):
            raise Refused.because(plan.stack.name, f"an update is running elsewhere. {_WAIT}")
        yield RecoveryStep(
            "delete the update's Lease", lambda: heartbeat.clear(client, plan.namespace, plan.name)
        )
    creating = [
        op["resource"] for op in state.get("pending_operations") or [] if op["type"] == "creating"
    ]
    known = {dig(resource, "outputs", "metadata", "uid") for resource in resources}
    for resource in [*resources, *creating]:
        inputs = resource.get("inputs") or {}
        if resource["type"] == _RELEASE:
            yield from _helm_steps(client, inputs, resource in creating)
        elif (
            resource in creating
            and "apiVersion" in inputs
            and not resource["type"].endswith("Patch")
        ):
            # It may exist, and no destroy would ever find it.
            live = client.get(Kind.of(inputs), name_of(inputs), inputs["metadata"].get("namespace"))
            is_ours = live and labels_of(live).get(labels.NAME) == labels_of(inputs).get(
                labels.NAME
            )
            if live and is_ours and live["metadata"]["uid"] not in known:
                yield _deletion(client, Kind.of(inputs), live, "which is in no state")


def _require_same_cluster(client: Client, resources: list[dict[str, Any]]) -> None:
    ids = (
        dig(r, "outputs", "data", "cluster") or dig(r, "outputs", "clusterId") for r in resources
    )
    if (before := next(filter(None, ids), None)) and before != dig(
        client.get(NAMESPACE, "kube-system"), "metadata", "uid"
    ):
        advice = "is not the cluster that this stack was deployed to. Point it back."
        raise Refused.because("cluster.context", f"{client.server} {advice}")


def _helm_steps(client: Client, release: dict[str, Any], is_new: bool) -> Iterator[RecoveryStep]:
    """Helm refuses a release that is pending, and to install one that it already has."""
    for secret in client.each(
        SECRET, release["namespace"], {"owner": "helm", "name": release["name"]}
    ):
        status = labels_of(secret)["status"]
        if is_new or status.startswith("pending-"):
            yield _deletion(client, SECRET, secret, f"Helm's note of a release that is {status}")


def _deletion(client: Client, kind: Kind, live: dict[str, Any], why: str) -> RecoveryStep:
    name, namespace = name_of(live), live["metadata"].get("namespace")
    description = f"delete the {kind.kind} {namespace}/{name}, {why}"
    same = {"uid": live["metadata"]["uid"]}
    return RecoveryStep(
        description, lambda: client.delete(kind, name, namespace, preconditions=same)
    )
