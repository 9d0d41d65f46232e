"""The plan of a stack on CoreWeave: the args of the bucket, the gateway and the deployment."""

import json
from dataclasses import dataclass
from typing import Any

from ....components._base.names import dns_safe
from ....components._base.pod_parts import value_text
from ....components._platforms.coreweave.args import (
    MAX_GATEWAY_NAME,
    BucketArgs,
    DeploymentArgs,
    GatewayArgs,
    Snapshot,
    StagingArgs,
)
from ....components._platforms.coreweave.policy import merged_policy
from ....components._platforms.coreweave.settings import (
    CapacityClass,
    CoreWeaveSettings,
    Identifier,
)
from ....inputs._model import Model
from ....inputs._problems import Refused
from ..._config.stack import Stack
from ..base import Plan
from ..recipe import SPECULATION_FLAG, Recipe, refuse_unsupported
from .problems import coreweave_problems

UNKNOWN_GATEWAY = "[GATEWAY-ID]"


class _Options(Model):
    """A recipe's `options` on this platform."""

    engine: Identifier
    engine_version: Identifier
    instance_type: Identifier
    concurrency: int | None = None
    capacity_classes: list[CapacityClass] = []


@dataclass(frozen=True)
class CoreWeavePlan(Plan):
    staging: StagingArgs
    gateway: GatewayArgs
    deployment: DeploymentArgs
    canary: "CoreWeavePlan | None" = None

    @property
    def gpus(self) -> int:
        return self.deployment.gpu_count * self.deployment.min_replicas

    def documents(self) -> list[dict[str, Any]]:
        """The bucket's policy, then the bodies that create the gateway and the deployment."""
        bucket = self.staging.bucket
        return [
            *([merged_policy(bucket)] if bucket.manage_policy else []),
            *([] if self.gateway.adopt else [self.gateway.body()]),
            self.deployment.body(self.gateway.adopt or UNKNOWN_GATEWAY),
            *(self.canary.documents()[-1:] if self.canary else []),
        ]


def plan_coreweave(stack: Stack, recipe: Recipe) -> CoreWeavePlan:
    refuse_unsupported(recipe, coreweave_problems(recipe))
    own = stack.settings.coreweave
    assert own
    name = stack.settings.name or dns_safe(stack.name)
    staging = _staging(recipe, own)
    gateway = GatewayArgs(
        name=dns_safe(f"{name}-gateway", MAX_GATEWAY_NAME), zone=own.zone, adopt=own.gateway_id
    )
    return CoreWeavePlan(stack, recipe, staging, gateway, _deployment(name, recipe, own, staging))


def _staging(recipe: Recipe, own: CoreWeaveSettings) -> StagingArgs:
    served, *draft = (
        Snapshot(repo=c.repo, commit=c.revision, source=c.source) for c in recipe.checkpoints
    )
    weights = recipe.settings.weights.given()
    return StagingArgs(
        bucket=BucketArgs(
            name=own.bucket,
            zone=own.zone,
            org_id=own.org_id,
            manage_policy=own.manage_policy,
            profile=own.profile,
        ),
        path=own.path or f"{served.repo}/{served.commit}",
        served=served,
        draft=draft[0] if draft else None,
        upload=own.upload,
        s3=recipe.settings.weights.s3,
        **{key: weights[key] for key in ("mirror", "ca", "parallelism") if weights.get(key)},
    )


def _deployment(
    name: str, recipe: Recipe, own: CoreWeaveSettings, staging: StagingArgs
) -> DeploymentArgs:
    settings, worker = recipe.settings, recipe.role("worker")
    options = _Options.parse(recipe.common.options, "recipes: options")
    flags = dict(worker.args)
    if SPECULATION_FLAG in flags:
        flags[SPECULATION_FLAG] = _with_staged_draft(flags[SPECULATION_FLAG], staging)
    claimed = [check for check, on in recipe.common.smoke.items() if on]
    least = own.autoscaling.min or worker.replicas
    values = {
        "name": name,
        "engine": options.engine,
        "engineVersion": own.engine_version or options.engine_version,
        "engineConfig": {flag: "" if v is True else value_text(v) for flag, v in flags.items()},
        "engineEnv": {variable: value_text(value) for variable, value in worker.env.items()},
        "instanceType": options.instance_type,
        "gpuCount": worker.gpus * worker.node_count,
        "servedModel": recipe.served_model,
        "bucket": own.bucket,
        "path": staging.path,
        "minReplicas": least,
        "maxReplicas": own.autoscaling.max or least,
        "concurrency": own.autoscaling.concurrency or options.concurrency,
        "priority": own.autoscaling.priority,
        "claims": own.autoscaling.claims,
        "capacityClasses": own.capacity_classes or options.capacity_classes,
        "trafficWeight": own.traffic_weight,
        "paused": settings.paused,
        "adopt": own.deployment_id,
        "loadTimeoutSeconds": recipe.load_timeout_seconds,
        "settleSeconds": own.settle_time,
        "smoke": {"checks": claimed}
        | {k: v for k, v in settings.smoke.given().items() if v is not None},
    }
    # Stack config is sound by now, so what is left to refuse came from the user's own recipe.
    return DeploymentArgs.parse(values, "recipes")


def _with_staged_draft(config: Any, staging: StagingArgs) -> Any:
    """`speculative-config`, with the draft where the upload puts it."""
    key = f"workers.args.{SPECULATION_FLAG}"
    try:
        config = json.loads(config) if isinstance(config, str) else config
    except ValueError:
        config = None
    if not isinstance(config, dict):
        raise Refused.because(key, "must be a map, or JSON text of one.")
    if staging.draft is None:
        return config
    if config.get("model") not in (None, staging.draft.repo, staging.draft_in_container):
        raise Refused.because(
            key,
            f"its `model` is derived from where the draft is staged ({staging.draft_in_container})."
            " Leave `model` out, or set `speculation: none` to name a draft of your own.",
        )
    return {"model": None, **config} | {"model": staging.draft_in_container}
