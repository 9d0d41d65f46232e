import base64
import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

import pulumi

from ...inputs._problems import Refused, refuse_any
from ...inputs._pulumi_internals import own_output
from ...kube._waiting import Report
from .._base.cluster import Cluster
from .._base.inputs import refusing, with_unknowns
from .._base.resources import (
    RETURN_AT_ONCE,
    SKIP_AWAIT,
    Component,
    KubeResource,
    Ready,
    all_ready,
    in_thread,
    run_after,
    wait_on,
)
from .._engine.guard import key_entries
from .acceptance import wait_for_acceptance
from .args import EndpointArgs
from .enforcement import require_enforcement
from .exposure import balancer_address, exposure_objects
from .keys import keys_text
from .objects import (
    engine_key_object,
    engine_services,
    keys_object,
    monitors,
    open_service,
    shares_object,
    without_target,
)
from .policy import policy_objects
from .problems import endpoint_errors
from .proxy import proxy_deployment, proxy_support
from .readiness import INPUTS_ANNOTATION, wait_for_proxy

ApiKeys = pulumi.Input[str | Sequence[str] | Mapping[str, str]]

_WAIT_FOR_ADDRESS = {"pulumi.com/waitFor": "jsonpath={.status.loadBalancer.ingress}"}
_NO_WORD = (
    "No controller has accepted {}, so it is not known whether clients can reach the endpoint. "
    "Check `expose.className`, then run `kimi-serving smoke --url`."
)
# Longer than the proxy's pods may take to finish their streams.
_DELETE_TIMEOUT = pulumi.CustomTimeouts(delete="30m")


class StagedEndpoint(Component):
    """The endpoint in steps: its keys, then `start_proxy`, then `publish`.

    `public_prefix` names the resources of the way in, which outlive a renamed endpoint.
    """

    closed: Ready
    """The keys are written, the proxy runs, and the NetworkPolicies are in place."""
    service: KubeResource
    url: pulumi.Output[str]
    """The OpenAI base URL that clients use."""

    def __init__(
        self,
        name: str,
        args: EndpointArgs,
        cluster: Cluster | None,
        after: Sequence[Ready],
        opts: pulumi.ResourceOptions | None,
        api_keys: ApiKeys | None,
        public_prefix: str | None = None,
    ) -> None:
        if api_keys is not None:
            args = args.model_copy(update={"has_api_keys": True})
        elif args.has_api_keys:
            raise Refused.because("apiKeys", "has no value. Pass `api_keys`.")
        refuse_any(endpoint_errors(args))
        super().__init__("Endpoint", name, cluster, after, opts, args)
        self._args, self._public_prefix = args, public_prefix
        self._secrets = self._add_secrets(api_keys)
        self._policies = policy_objects(args)
        self.closed = all_ready(*self._secrets, *self._add_policy("proxy-policy", []))

    def start_proxy(
        self, after: Sequence[Ready], set_routes: Callable[[], Awaitable[object]] | None = None
    ) -> None:
        """With `set_routes`, that alone says which engine each Service leads to."""
        args, shares = self._args, shares_object(self._args)
        items = engine_services(args)
        if set_routes:
            items = {part: without_target(item) for part, item in items.items()}
            shares.pop("data", None)
            # A field that only Pulumi holds is removed when Pulumi drops it.
            after = [run_after([*self._after, *after], set_routes)]
        # The provider would wait ten minutes for pods, which a paused stack does not have.
        services = {part: self._add(part, item, after, SKIP_AWAIT) for part, item in items.items()}
        routes = all_ready(self._add("shares", shares, after), *services.values())
        routes = run_after([routes], set_routes) if set_routes else routes
        uids = [
            service.metadata.apply(lambda metadata: metadata.get("uid"))
            for part, service in services.items()
            if part != "service"
        ]
        proxy = self._proxy([self.closed, routes], uids)
        for part, item in open_service(args).items():
            services[part] = self._add(part, item, [proxy], SKIP_AWAIT)
        self.service = services["service"]
        # Last, so that an engine which is serving has a way in at every moment.
        opened = all_ready(self.closed, proxy, self.service)
        self.closed = all_ready(opened, *self._add_policy("policy", [opened]))

    def publish(self, engine_ready: Sequence[Ready]) -> None:
        """Opens the way in from outside, and starts the monitoring."""
        after = all_ready(self.closed, *engine_ready)
        self.url = pulumi.Output.from_input(with_unknowns(self._args.cluster_url))
        watchers = [self._add(part, item, [after]) for part, item in monitors(self._args).items()]
        self.ready = all_ready(after, *watchers, *self._expose(self._args, after))
        self.register_outputs({"url": self.url})

    def _add_policy(self, part: str, after: Sequence[Ready]) -> list[KubeResource]:
        """Unless it has been added."""
        item = self._policies.pop(part, None)
        return [self._add(part, item, after)] if item else []

    def _add_secrets(self, api_keys: ApiKeys | None) -> list[KubeResource]:
        args, added = self._args, []
        if api_keys is not None:
            keys = pulumi.Output.secret(api_keys).apply(_keys_text)
            added.append(self._add("keys", keys_object(args, keys)))
        if args.engine_key_secret:
            item = engine_key_object(args, key_entries(secrets.token_hex(32)))
            entries = item.pop("stringData").items()
            data = {entry: base64.b64encode(text.encode()).decode() for entry, text in entries}
            # Pulumi keeps the key that was drawn first.
            item["data"] = pulumi.Output.secret(data)
            added.append(self._add("engine-key", item, ignore_changes=["data"]))
        return added

    def _proxy(
        self, after: Sequence[Ready | pulumi.Resource], service_uids: Sequence[pulumi.Input[Any]]
    ) -> Ready:
        args = self._args
        support = [
            self._add(part, item, after, SKIP_AWAIT) for part, item in proxy_support(args).items()
        ]
        # nginx looks a Service up once. A Secret's version says nothing about its keys.
        versions = [
            secret.metadata.apply(lambda metadata: metadata.get("resourceVersion"))
            for secret in self._secrets
        ]
        inputs = pulumi.Output.all(*service_uids, *versions)
        item = proxy_deployment(args)
        item["spec"]["template"]["metadata"]["annotations"] = {
            INPUTS_ANNOTATION: inputs.apply(lambda found: "/".join(map(str, found)))
        }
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
                part,
                {**item, "status": None},  # Named, so that it becomes an output.
                [proxy],
                waits,
                prefix=self._public_prefix,
                replace_on_changes=["spec.loadBalancerClass"],
            )
            for part, item in exposure_objects(args).items()
        ]
        status = pulumi.Output.from_input(own_output(added[0], "status"))
        host = with_unknowns(expose.host) or status.apply(balancer_address)
        self.url = pulumi.Output.from_input(host).apply(lambda found: expose.url_of(found))

        async def accepted(_: list[str]) -> list[KubeResource]:
            if not pulumi.runtime.is_dry_run():
                client = self._cluster.client
                silent = await wait_on(self, lambda say: wait_for_acceptance(client, args, say))
                for what in silent:
                    pulumi.log.warn(_NO_WORD.format(what), resource=self)
            return added

        return [pulumi.Output.all(*(each.id for each in added)).apply(accepted)]


class Endpoint(StagedEndpoint):
    """`api_keys` is one key, several between commas or newlines, a list, or a map of names.

    Traffic moves only after `engine_ready`. The keys do not wait for it, so that one can be revoked
    while an engine loads or fails, and so that an engine with a `guard` finds its key.
    """

    def __init__(
        self,
        name: str,
        args: EndpointArgs,
        cluster: Cluster | None = None,
        after: Sequence[Ready] = (),
        opts: pulumi.ResourceOptions | None = None,
        *,
        api_keys: ApiKeys | None = None,
        engine_ready: Sequence[Ready] = (),
    ) -> None:
        super().__init__(name, args, cluster, after, opts, api_keys)
        if self._args.is_guarded:
            self.closed = all_ready(self.closed, *self._add_policy("policy", []))
        tested = (
            [policy_tested(self, self._cluster, args, self.closed)] if args.tests_policy else []
        )
        self.start_proxy([*engine_ready, *tested])
        self.publish([])


def policy_tested(
    shown_on: pulumi.Resource, cluster: Cluster, args: EndpointArgs, after: Ready
) -> Ready:
    """It runs in every update, since a network plugin can be changed under a running stack."""

    def test(report: Report) -> None:
        require_enforcement(cluster.client, args, report)

    return run_after([after], lambda: in_thread(shown_on, test))


def _keys_text(value: Any) -> str:
    with refusing():
        return keys_text(value)
