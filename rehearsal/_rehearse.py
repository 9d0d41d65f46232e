"""Running a stack on the embedded cluster."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import httpx

from ..components._operator.helm import History, holder_name
from ..inputs._problems import Refused, refuse_any
from ..kube._client import CONFIG_MAP, DEPLOYMENT, NODE, SECRET
from ..kube._objects import dig, name_of
from ..stacks._checks.review import review
from ..stacks._config.stack import Stack, parse_settings
from ..stacks._plan.kubernetes.plan import KubernetesPlan
from ..stacks._plan.planner import plan_stack
from ._embedded import EmbeddedCluster
from ._endpoint import client_headers
from ._errors import RehearsalError
from ._fixtures import add_fixtures
from ._operators.base import STAND_IN_LABEL
from ._progress import step
from ._substitutions import substitute
from ._workspace import Workspace

# Without the first words, the small model goes on for a page.
QUESTION = "In one sentence, what is the capital of France?"


def kubernetes_plan(stack: str, config: Mapping[str, Any], folder: Path) -> KubernetesPlan:
    """Raises `Refused` for a stack that is wrong, before anything is installed or started."""
    plan = plan_stack(Stack(parse_settings(config), stack, folder=folder))
    if not isinstance(plan, KubernetesPlan):
        raise Refused.because(
            "platform", "only Kubernetes stacks can be rehearsed. Use `kimi-serving render`."
        )
    refuse_any(review(plan, offline=True).problems)
    return plan


class Rehearsal(Workspace):
    """The ordinary program and a stack's config, in a project of the embedded cluster."""

    plan: KubernetesPlan
    """The plan of the config as it runs here."""

    def __init__(self, cluster: EmbeddedCluster, stack: str) -> None:
        super().__init__(cluster.folder, stack)
        self.cluster = cluster

    def stage(
        self, config: Mapping[str, Any], folder: Path = Path(), mirror: str | None = None
    ) -> list[str]:
        """Set the config and add what it expects of the cluster. Returns every substitution.

        `mirror` is a hub to use in place of the cluster's own.
        """
        given = plan_stack(Stack(parse_settings(config), self.stack, folder=folder))
        assert isinstance(given, KubernetesPlan)
        substituted = substitute(dict(config), given, self.cluster)
        if mirror:
            substituted.set("weights.mirror", mirror, "the hub that was asked for")
        plan = plan_stack(Stack(parse_settings(substituted.config), self.stack, folder=self.path))
        assert isinstance(plan, KubernetesPlan)
        self.plan = plan
        self.configure(substituted.config)
        return [*substituted.notes, *add_fixtures(self.cluster, plan)]

    def up(self, show: bool = False) -> str:
        return self.require("up", "--yes", "--skip-preview", show=show)

    def destroy(self) -> str:
        return self.require("destroy", "--yes", "--skip-preview")

    @property
    def base_url(self) -> str:
        return self.cluster.local_url(self.plan.endpoint.cluster_url)

    @property
    def served_model(self) -> str:
        """A NIM names its own."""
        return self.plan.recipe.served_model or self.outputs()["servedModel"]

    @property
    def headers(self) -> dict[str, str]:
        return {"Content-Type": "application/json", **client_headers(self.plan.endpoint)}

    def ask(self, request: Mapping[str, Any]) -> str:
        url = f"{self.base_url}/chat/completions"
        try:
            reply = httpx.post(
                url, json=request, headers=self.headers, timeout=120, trust_env=False
            ).raise_for_status()
        except httpx.HTTPError as error:
            raise RehearsalError(f"The endpoint did not answer: {error}") from None
        return reply.json()["choices"][0]["message"]["content"].strip()


def make_room(cluster: EmbeddedCluster, plan: KubernetesPlan) -> None:
    """GPU stacks take turns, since each expects the operators and the GPU nodes to itself."""
    if not plan.gpus:
        return
    turn = {"stack": plan.stack.name, "target": plan.recipe.target.keys["gpu"]}
    last = cluster.folder.read("gpu-turn")
    if last and last != turn:
        with step(f"Destroying the rehearsal of {last['stack']}, to make room"):
            Rehearsal(cluster, last["stack"]).destroy()
        remove_left_operators(cluster)
        remove_gpu_nodes(cluster)
    cluster.folder.write("gpu-turn", turn)


def remove_left_operators(cluster: EmbeddedCluster) -> None:
    """What `helm uninstall` would do to each stand-in that no stack manages any more."""
    client = cluster.client
    for item in list(client.each(DEPLOYMENT)):
        namespace = item["metadata"]["namespace"]
        release = dig(item, "metadata", "annotations", "meta.helm.sh/release-name")
        is_stand_in = dig(item, "spec", "selector", "matchLabels", STAND_IN_LABEL)
        if release and is_stand_in and not client.get(CONFIG_MAP, holder_name(release), namespace):
            client.delete(DEPLOYMENT, name_of(item), namespace)
            for secret in History.read(client, namespace, release).secrets:
                client.delete(SECRET, name_of(secret), namespace)


def remove_gpu_nodes(cluster: EmbeddedCluster) -> None:
    for node in cluster.client.each(NODE):
        if any(name.endswith("/gpu") for name in dig(node, "status", "capacity", default={})):
            cluster.client.delete(NODE, name_of(node))
