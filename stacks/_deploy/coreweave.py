"""Composing the components of a CoreWeave stack.

gateway ──> checks ──> bucket ──> upload ──> deployment ──> watch ──> smoke
"""

import pulumi

from ...components._platforms.coreweave.access import CoreWeaveError
from ...components._platforms.coreweave.resource import (
    CoreWeaveDeployment,
    CoreWeaveGateway,
    CoreWeaveWeights,
    in_update,
)
from .._checks.coreweave.review import api_problems
from .._plan.base import Outputs
from .._plan.coreweave.plan import CoreWeavePlan


def deploy_coreweave(
    plan: CoreWeavePlan, name: str, parent: pulumi.Resource, previous: Outputs
) -> Outputs:
    settings, preview = plan.stack.settings, pulumi.runtime.is_dry_run()
    offline = settings.cluster.offline and preview
    opts = pulumi.ResourceOptions(parent=parent)
    gateway = CoreWeaveGateway(
        f"{name}-gateway", plan.gateway, plan.stack.coreweave_owner, offline, opts
    )

    async def check_again(id_: str) -> list[pulumi.Resource]:
        if not preview and id_ != previous.get("gatewayId"):
            await in_update(gateway.resource, lambda _: _refuse_problems(plan, previous))
        return [gateway.resource]

    checked = gateway.gateway_id.apply(check_again)
    token = settings.hf_token and settings.hf_token.value
    weights = CoreWeaveWeights(f"{name}-weights", plan.staging, token, [checked], offline, opts)
    deployment = CoreWeaveDeployment(
        f"{name}-deployment", plan.deployment, gateway, [weights.ready], offline, opts
    )
    if canary := plan.canary:
        # After the stable one, whose smoke test the canary must not answer.
        staged = [deployment.ready]
        if canary.staging != plan.staging:
            own = CoreWeaveWeights(
                f"{name}-canary-weights", canary.staging, token, staged, offline, opts
            )
            staged = [own.ready]
        CoreWeaveDeployment(f"{name}-canary", canary.deployment, gateway, staged, offline, opts)
    return {
        "endpoint": pulumi.Output.all(gateway.endpoint, deployment.ready).apply(
            lambda parts: parts[0] or previous.get("endpoint", "")
        ),
        "servedModel": plan.deployment.served_model,
        "auth": "bearer",
        "target": plan.recipe.target.keys,
        "gpus": 0 if settings.paused else plan.gpus + (canary.gpus if canary else 0),
        "weights": {each.repo: each.commit for each in plan.staging.snapshots.values()},
        "weightsUri": plan.staging.uri,
        "gatewayId": gateway.gateway_id,
        "deploymentId": deployment.deployment_id,
    }


def _refuse_problems(plan: CoreWeavePlan, previous: Outputs) -> None:
    """The instance types and the organization's id can be read only once there is a gateway.
    Asking now spares a wrong policy and a wasted upload."""
    problems = api_problems(plan, previous)
    if errors := [str(problem) for problem in problems if problem.severity == "error"]:
        raise CoreWeaveError("\n".join(["Refused, before the bucket was touched.", *errors]))
