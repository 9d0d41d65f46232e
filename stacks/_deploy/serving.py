"""`KimiServing`: plan, check, then compose the components."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pulumi
from pulumi.runtime.config import get_config_env

from ...components._cluster import Cluster
from ...components._resources import refusing
from ...inputs._problems import refuse_any
from .._checks.review import review
from .._checks.runner import Review
from .._config.provider import provider_config
from .._config.settings import Settings
from .._config.stack import Stack, parse_settings
from .._config.state import STACK_ID
from .._plan.base import Outputs, Plan
from .._plan.coreweave.plan import CoreWeavePlan
from .._plan.kubernetes.plan import KubernetesPlan
from .._plan.planner import plan_stack
from .state import read_state

ROOT_NAME = "kimi"
"""What `run` calls its one component. Any other name is appended to the default `name`."""


class KimiServing(pulumi.ComponentResource):
    """A Kimi model behind an endpoint that has answered.

    `settings` has the keys of stack config, with a secret `Output` for each token. `previous`
    is the last update's `outputs`, which the cost is stated against.
    """

    endpoint: pulumi.Output[str]
    served_model: pulumi.Output[str]
    outputs: dict[str, pulumi.Output[Any]]

    def __init__(
        self,
        name: str,
        settings: Settings | Mapping[str, Any],
        cluster: Cluster | None = None,
        previous: Outputs | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        # A refusal must raise, and before any object is registered: Pulumi deletes whatever a
        # program that ends normally has left out.
        previous = previous or {}
        with refusing():
            stack = _stack(name, settings, previous, opts)
            plan = plan_stack(stack)
            offline = stack.settings.cluster.offline and pulumi.runtime.is_dry_run()
            if isinstance(plan, KubernetesPlan):
                cluster = _cluster(name, stack, cluster, opts)
                offline = offline or not cluster.is_known
            found = review(plan, previous, offline, cluster and (lambda: cluster.client))
            _show(found)
            refuse_any(found.problems)
        super().__init__("kimi-serving:index:KimiServing", name, None, opts)
        outputs = {**_deploy(plan, name, self, previous, cluster, found), **found.outputs}
        if stack.state:
            outputs[STACK_ID] = stack.state.id
        self.outputs = {key: pulumi.Output.from_input(value) for key, value in outputs.items()}
        self.endpoint = self.outputs["endpoint"]
        self.served_model = self.outputs["servedModel"]
        self.register_outputs({"endpoint": self.endpoint, "servedModel": self.served_model})


def _stack(
    name: str,
    settings: Settings | Mapping[str, Any],
    previous: Outputs,
    opts: pulumi.ResourceOptions | None,
) -> Stack:
    return Stack(
        settings if isinstance(settings, Settings) else parse_settings(settings),
        pulumi.get_stack() + ("" if name == ROOT_NAME else f"-{name}"),
        pulumi.get_project(),
        Path.cwd(),
        provider_config(get_config_env()),
        read_state(name, bool(previous), opts.parent if opts else None),
    )


def _cluster(
    name: str, stack: Stack, given: Cluster | None, opts: pulumi.ResourceOptions | None
) -> Cluster:
    """The one cluster that the argument, the settings and a provider in `opts` all agree on."""
    own = stack.settings.cluster
    is_named = own.kubeconfig or own.context
    cluster = given or Cluster(
        *((stack.kubeconfig, stack.context) if is_named else (None, None)), f"{name}-cluster"
    )
    if given and is_named:
        given.refuse_other(stack.kubeconfig, stack.context, "settings.cluster")
    cluster.follow(opts)
    return cluster


def _deploy(
    plan: Plan,
    name: str,
    parent: pulumi.Resource,
    previous: Outputs,
    cluster: Cluster | None,
    found: Review,
) -> Outputs:
    # Imported late, so that neither kind of stack waits for the other's SDKs.
    if isinstance(plan, CoreWeavePlan):
        from .coreweave import deploy_coreweave

        return deploy_coreweave(plan, name, parent, previous)
    from .kubernetes import deploy_kubernetes

    assert isinstance(plan, KubernetesPlan) and cluster
    return deploy_kubernetes(plan, name, parent, previous, cluster, found)


def _show(found: Review) -> None:
    lines = [f"Checks: {found.verdict}", *found.summary]
    if found.not_run:
        lines.append(f"Checks that did not run: {', '.join(found.not_run)}")
    pulumi.log.info("\n".join(lines))
    for problem in found.warnings:
        pulumi.log.warn(str(problem))
