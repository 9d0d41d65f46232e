from collections.abc import Mapping, Sequence
from typing import Any

import pulumi

from ...inputs._problems import Refused, refuse_any
from .._cluster import Cluster
from .._inputs import with_unknowns
from .._refusing import refusing
from .._resources import (
    RETURN_AT_ONCE,
    SKIP_AWAIT,
    Component,
    KubeResource,
    Ready,
    all_ready,
    wait_on,
)
from .acceptance import wait_for_acceptance
from .args import EndpointArgs
from .exposure import balancer_address, exposure_objects
from .keys import keys_text
from .objects import engine_service, keys_object, optional_objects, service_object
from .problems import endpoint_errors
from .proxy import proxy_deployment, proxy_support
from .readiness import INPUTS_ANNOTATION, wait_for_proxy

_WAIT_FOR_ADDRESS = {"pulumi.com/waitFor": "jsonpath={.status.loadBalancer.ingress}"}
_NO_WORD = (
    "No controller has accepted {}, so it is not known whether clients can reach the endpoint. "
    "Check `expose.className`, then run `kimi-serving smoke --url`."
)
# Longer than the proxy's pods may take to finish their streams.
_DELETE_TIMEOUT = pulumi.CustomTimeouts(delete="30m")


class Endpoint(Component):
    """`api_keys` is one key, several between commas or newlines, a list, or a map of names.

    Traffic moves only after `engine_ready`. The keys do not wait for it, so that one can be revoked
    while an engine loads or fails.
    """

    service: KubeResource
    url: pulumi.Output[str]
    """The OpenAI base URL that clients use."""

    def __init__(
        self,
        name: str,
        args: EndpointArgs,
        cluster: Cluster | None = None,
        after: Sequence[Ready] = (),
        opts: pulumi.ResourceOptions | None = None,
        *,
        api_keys: pulumi.Input[str | Sequence[str] | Mapping[str, str]] | None = None,
        engine_ready: Sequence[Ready] = (),
    ) -> None:
        if api_keys is not None:
            args = args.model_copy(update={"has_api_keys": True})
        elif args.has_api_keys:
            raise Refused.because("apiKeys", "has no value. Pass `api_keys`.")
        refuse_any(endpoint_errors(args))
        super().__init__("Endpoint", name, cluster, after, opts, args)
        # The provider would wait ten minutes for pods, which a paused stack does not have.
        self.service = self._add("service", service_object(args), engine_ready, SKIP_AWAIT)
        parts: list[Ready | pulumi.Resource] = [
            self.service,
            *(self._add(role, item, engine_ready) for role, item in optional_objects(args).items()),
        ]
        self.url = pulumi.Output.from_input(with_unknowns(args.cluster_url))
        if args.has_proxy:
            services = [self.service]
            if args.canary:
                item = engine_service(args.canary_name, args, args.canary)
                services.append(self._add("canary-service", item, engine_ready, SKIP_AWAIT))
            proxy = self._proxy(args, services, api_keys)
            parts += [proxy, *self._expose(args, proxy)]
        self.ready = all_ready(*parts)
        self.register_outputs({"url": self.url})

    def _proxy(self, args: EndpointArgs, services: list[KubeResource], api_keys: Any) -> Ready:
        support = [
            self._add(role, item, services, SKIP_AWAIT)
            for role, item in proxy_support(args).items()
        ]
        # nginx looks a Service up once. The Secret's version says nothing about its keys.
        versions = [each.metadata.apply(lambda metadata: metadata.get("uid")) for each in services]
        if api_keys is not None:
            keys = pulumi.Output.secret(api_keys).apply(_keys_text)
            secret = self._add("keys", keys_object(args, keys))
            versions.append(secret.metadata.apply(lambda metadata: metadata.get("resourceVersion")))
        inputs = pulumi.Output.all(*versions).apply(lambda found: "/".join(map(str, found)))
        item = proxy_deployment(args)
        item["spec"]["template"]["metadata"]["annotations"] = {INPUTS_ANNOTATION: inputs}
        proxy = self._add("proxy", item, support, RETURN_AT_ONCE, custom_timeouts=_DELETE_TIMEOUT)

        async def rolled_out(_: str) -> list[pulumi.Resource]:
            if not pulumi.runtime.is_dry_run():
                client = self._cluster.client
                await wait_on(proxy, lambda report: wait_for_proxy(client, args, report))
            return [proxy]

        return proxy.id.apply(rolled_out)

    def _expose(self, args: EndpointArgs, proxy: Ready) -> list[Ready]:
        """Opens the way in once the proxy is ready, and makes `url` its address."""
        expose = args.expose
        if expose is None:
            return []
        waits = SKIP_AWAIT if expose.host else _WAIT_FOR_ADDRESS
        added = [
            self._add(
                role,
                {**item, "status": None},  # Named, so that it becomes an output.
                [proxy],
                waits,
                replace_on_changes=["spec.loadBalancerClass"],
            )
            for role, item in exposure_objects(args).items()
        ]
        host = with_unknowns(expose.host) or vars(added[0])["status"].apply(balancer_address)
        self.url = pulumi.Output.from_input(host).apply(lambda found: expose.url_of(found))

        async def accepted(_: list[str]) -> list[KubeResource]:
            if not pulumi.runtime.is_dry_run():
                client = self._cluster.client
                silent = await wait_on(self, lambda say: wait_for_acceptance(client, args, say))
                for what in silent:
                    pulumi.log.warn(_NO_WORD.format(what), resource=self)
            return added

        return [pulumi.Output.all(*(each.id for each in added)).apply(accepted)]


def _keys_text(value: Any) -> str:
    with refusing():
        return keys_text(value)
