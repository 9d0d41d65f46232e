"""The CoreWeave components. Each works alone, and takes the token from the environment."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import pulumi
from pulumi import dynamic

from ....inputs._outputs import is_unknown
from ..._base.inputs import tracking_inputs
from ..._base.resources import Ready, all_ready, in_thread
from ..._coreweave.providers import BucketProvider, DeploymentProvider, GatewayProvider
from .access import CoreWeaveError
from .api import Api
from .args import DeploymentArgs, GatewayArgs, StagingArgs
from .specs import GATEWAY
from .watch import Report, endpoint_of, wait_for_answer, wait_for_gateway

T = TypeVar("T")


class _Bucket(dynamic.Resource, module="coreweave", name="Bucket"):
    pass


class _Gateway(dynamic.Resource, module="coreweave", name="Gateway"):
    pass


class _Deployment(dynamic.Resource, module="coreweave", name="Deployment"):
    changedAt: pulumi.Output[float]


class CoreWeaveWeights(pulumi.ComponentResource):
    """A retained bucket that inference may read, with the snapshots in it.

    With `offline`, here and below, a preview compares with state alone.
    """

    ready: Ready

    def __init__(
        self,
        name: str,
        args: StagingArgs,
        hub_token: pulumi.Input[str] | None = None,
        after: Sequence[Ready] = (),
        offline: bool = False,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__(
            "kimi-serving:index:CoreWeaveWeights", name, None, tracking_inputs(opts, args)
        )
        offline = offline or is_unknown(args)
        bucket = _Bucket(
            BucketProvider(),
            f"{name}-bucket",
            {"bucket": args.bucket.model_dump(by_alias=True, exclude_none=True), **_mode(offline)},
            pulumi.ResourceOptions(
                parent=self, depends_on=all_ready(*after), retain_on_delete=True
            ),
        )

        async def upload(id_and_token: list[Any]) -> list[pulumi.Resource]:
            if not pulumi.runtime.is_dry_run():
                from .staging import stage

                done = await in_update(bucket, lambda report: stage(args, id_and_token[1], report))
                pulumi.log.info(done, resource=bucket)
            return [bucket]

        uploaded = pulumi.Output.all(bucket.id, hub_token).apply(upload)
        self.ready = pulumi.Output.unsecret(uploaded)
        self.register_outputs({})


class CoreWeaveGateway(pulumi.ComponentResource):
    """`owner` names the stack for good, such as project/stack. Its deployments share it."""

    gateway_id: pulumi.Output[str]
    endpoint: pulumi.Output[str]
    """The OpenAI base URL. In a preview it is empty where CoreWeave cannot be asked."""

    def __init__(
        self,
        name: str,
        args: GatewayArgs,
        owner: str,
        offline: bool = False,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__(
            "kimi-serving:index:CoreWeaveGateway", name, None, tracking_inputs(opts, args)
        )
        offline = offline or is_unknown(args)
        self.owner = owner
        self.resource = _Gateway(
            GatewayProvider(),
            name,
            {"spec": args.body(), "owner": owner, "adopt": args.adopt, **_mode(offline)},
            pulumi.ResourceOptions(parent=self),
        )

        async def address(id_: str) -> str:
            if not pulumi.runtime.is_dry_run():
                return await in_update(self.resource, lambda report: wait_for_gateway(id_, report))
            return "" if offline else await asyncio.to_thread(_address_now, id_)

        self.gateway_id = self.resource.id
        self.endpoint = self.gateway_id.apply(address)
        self.register_outputs({})


class CoreWeaveDeployment(pulumi.ComponentResource):
    deployment_id: pulumi.Output[str]
    ready: Ready
    """Resolves once the endpoint has answered, or at once if paused."""

    def __init__(
        self,
        name: str,
        args: DeploymentArgs,
        gateway: CoreWeaveGateway,
        after: Sequence[Ready] = (),
        offline: bool = False,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__(
            "kimi-serving:index:CoreWeaveDeployment", name, None, tracking_inputs(opts, args)
        )
        offline = offline or is_unknown(args)
        gateway_ready = gateway.endpoint.apply(lambda _: [gateway.resource])
        props = {"spec": args.body(gateway.gateway_id), "owner": gateway.owner, "adopt": args.adopt}
        deployment = _Deployment(
            DeploymentProvider(),
            name,
            {**props, "changedAt": None, **_mode(offline)},
            pulumi.ResourceOptions(parent=self, depends_on=all_ready(gateway_ready, *after)),
        )

        async def answered(facts: list[Any]) -> list[pulumi.Resource]:
            id_, endpoint, changed_at = facts
            if not (pulumi.runtime.is_dry_run() or args.paused):
                seen = await in_update(
                    deployment,
                    lambda report: wait_for_answer(args, id_, endpoint, changed_at or 0, report),
                )
                for warning in seen["warnings"]:
                    pulumi.log.warn(warning, resource=deployment)
                passed = ", ".join(seen["checks"]) or "none"
                lines = [f"Smoke checks passed: {passed}", *seen["notes"]]
                pulumi.log.info("; ".join(lines), resource=deployment)
            return [deployment]

        self.deployment_id = deployment.id
        facts = pulumi.Output.all(deployment.id, gateway.endpoint, deployment.changedAt)
        self.ready = facts.apply(answered)
        self.register_outputs({})


async def in_update(resource: pulumi.Resource, work: Callable[[Report], T]) -> T:
    return await in_thread(resource, work, (CoreWeaveError,))


def _mode(offline: bool) -> dict[str, bool]:
    return {"offline": True} if offline else {}


def _address_now(id_: str) -> str:
    with contextlib.suppress(CoreWeaveError):
        return endpoint_of(Api(attempts=3).get(GATEWAY, id_)) or ""
    return ""
