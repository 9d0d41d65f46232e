"""`KimiServing`: plan, check, then compose the components."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pulumi

from ...components._base.cluster import Cluster
from ...components._base.inputs import comes_later, refusing, tracking_inputs, with_unknowns
from ...inputs._outputs import is_unknown
from ...inputs._problems import Refused, refuse_any
from ...inputs._pulumi_internals import get_config_env, wait
from ...recipes._catalogue import Catalogue
from .._checks.deferred import deferring, unknown_keys
from .._checks.kubernetes.review import KubernetesReview
from .._checks.review import review
from .._checks.runner import Review
from .._config.provider import provider_config
from .._config.settings import Settings
from .._config.stack import Stack, canonical_settings
from .._config.state import STACK_ID
from .._plan.base import Outputs, Plan
from .._plan.coreweave.plan import CoreWeavePlan
from .._plan.kubernetes.plan import KubernetesPlan
from .._plan.planner import plan_stack
from .labels import labelling
from .state import aliases_in, old_name, read_state

ROOT_NAME = "kimi"
"""What `run` calls its one component. Any other name is appended to the default `name`."""


class KimiServing(pulumi.ComponentResource):
    """A Kimi model behind an endpoint that has answered.

    `settings` has the keys of stack config. Any value may be an `Output`, and each token must be.
    `previous` is the last update's `outputs`, which the cost is stated against.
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
            settings = canonical_settings(settings)
            plan = _plan(name, settings, previous, opts)
            if (state := plan.stack.state) and STACK_ID in state.outputs:
                previous = previous or state.outputs
            if isinstance(plan, KubernetesPlan):
                cluster = _cluster(name, plan.stack, cluster, opts)
            found = _review(plan, previous, cluster, opts)
            _show(found)
            refuse_any(found.problems)
            _refuse_protected_pause(found, opts)
        own = labelling(tracking_inputs(opts, settings), settings.labels)
        super().__init__("kimi-serving:index:KimiServing", name, None, own)
        outputs = {**_deploy(plan, name, self, previous, cluster, found), **found.outputs}
        if state:
            outputs[STACK_ID] = state.id
        self.outputs = {k: pulumi.Output.from_input(v) for k, v in with_unknowns(outputs).items()}
        self.endpoint = self.outputs["endpoint"]
        self.served_model = self.outputs["servedModel"]
        self.register_outputs({"endpoint": self.endpoint, "servedModel": self.served_model})


def _plan(
    name: str, settings: Settings, previous: Outputs, opts: pulumi.ResourceOptions | None
) -> Plan:
    with ThreadPoolExecutor(1) as pool:
        pool.submit(Catalogue.load)  # While Pulumi reads the state. It is kept for the plan.
        state = read_state(name, bool(previous), opts)
    first = state.first_component_name or name
    stack = Stack(
        settings,
        pulumi.get_stack() + ("" if first == ROOT_NAME else f"-{first}"),
        pulumi.get_project(),
        Path.cwd(),
        provider_config(get_config_env()),
        state,
    )
    plan = plan_stack(stack)
    if isinstance(plan, CoreWeavePlan) and first != name and not settings.name:
        advice = f"Set it to {plan.deployment.name}, or the new name would replace the deployment."
        raise Refused.because("name", f"is needed to rename a component on CoreWeave. {advice}")
    return plan


def _review(
    plan: Plan, previous: Outputs, cluster: Cluster | None, opts: pulumi.ResourceOptions | None
) -> Review:
    connect = cluster and (lambda: cluster.client)
    if not pulumi.runtime.is_dry_run():
        return review(plan, previous, False, connect)
    settings = plan.stack.settings
    unknown = unknown_keys(settings)
    if isinstance(plan, KubernetesPlan) and cluster:
        if not cluster.is_known and not is_unknown(settings.cluster):
            unknown.append("cluster")
        is_blind = not cluster.is_known or is_unknown([plan.name, plan.namespace])
    else:
        is_blind = bool(unknown)
    if cluster:
        # Its plugin starts during the checks. An update must not: a refused one would leave the
        # state pointing at the cluster that it refused.
        _ = cluster.provider
    offline = settings.cluster.offline or is_blind
    found = wait(asyncio.to_thread(review, plan, previous, offline, connect))
    others_come_first = bool(opts and opts.depends_on) or comes_later(
        settings, [key for key, _ in settings if key != "cluster"]
    )
    return deferring(found, unknown, others_come_first)


def _refuse_protected_pause(found: Review, opts: pulumi.ResourceOptions | None) -> None:
    """Pulumi would object only after the change had removed the engine."""
    change = found.change if isinstance(found, KubernetesReview) else None
    if opts and opts.protect and change and change.cause == "paused" and change.of("remove"):
        advice = "Run `pulumi up` without the option first."
        raise Refused.because("paused", f"would delete an engine that has `protect`. {advice}")


def _cluster(
    name: str, stack: Stack, given: Cluster | None, opts: pulumi.ResourceOptions | None
) -> Cluster:
    """The one cluster that the argument, the settings and a provider in `opts` all agree on."""
    own = stack.settings.cluster
    is_named = own.kubeconfig or own.context
    cluster = given or Cluster(
        *((stack.kubeconfig, stack.context) if is_named else (None, None)), f"{name}-cluster"
    )
    if not given and stack.state and (first := stack.state.first_component_name):
        old = {old_name(alias, name) for alias in aliases_in(opts)} - {name}
        cluster.was_named(f"{first}-cluster", [f"{each}-cluster" for each in sorted(old)])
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

    assert isinstance(found, KubernetesReview) and found.plan and cluster
    return deploy_kubernetes(found.plan, name, parent, previous, cluster, found)


def _show(found: Review) -> None:
    lines = [f"Checks: {found.verdict}", *found.summary]
    if found.not_run:
        lines.append(f"Checks that did not run: {', '.join(found.not_run)}")
    pulumi.log.info("\n".join(lines))
    for problem in found.warnings:
        pulumi.log.warn(str(problem))
