"""One cluster, as Pulumi's provider and as our own client, so that the two cannot differ."""

import functools
import inspect
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pulumi
import pulumi_kubernetes

from ...inputs._outputs import is_unknown, resolved, sources_of, stand_in
from ...inputs._problems import Refused
from ...inputs._pulumi_internals import kubernetes_sdk_version, own_output, stored_id, wait
from ...kube._client import Client, ClusterError, is_kubeconfig_text
from .inputs import refusing

PROVIDER_VERSION = kubernetes_sdk_version()


class Cluster:
    """`kubeconfig` is a path or the file's text; by default both it and `context` are those of a
    component's Kubernetes provider, or else of the `kubernetes:` config, or else kubectl's.

    Either may be an `Output`, and `kubeconfig` the file's content as a map.
    Give each `Cluster` of one program its own `name`. Nothing is registered until it is used.
    """

    def __init__(
        self,
        kubeconfig: pulumi.Input[str | Mapping[str, Any]] | None = None,
        context: pulumi.Input[str] | None = None,
        name: str = "cluster",
    ) -> None:
        if isinstance(kubeconfig, Mapping):
            kubeconfig = pulumi.Output.from_input(kubeconfig)
        with refusing():
            given = resolved({"kubeconfig": kubeconfig, "context": context})
            self._locate(given["kubeconfig"], given["context"], name)
        # So that what is on the cluster is deleted before the cluster is.
        self._sources = sources_of(given)

    def _locate(self, kubeconfig: str | None, context: str | None, name: str) -> None:
        self._aliases: list[pulumi.Alias] = []
        self._identifier = name
        if kubeconfig and not is_kubeconfig_text(kubeconfig):
            kubeconfig = str(Path(kubeconfig).expanduser())
        self._kubeconfig = kubeconfig
        self._context = context
        self._name = name
        self._is_named = bool(kubeconfig or context)
        self._followed: pulumi.ProviderResource | None = None
        if not self._is_named:
            config = pulumi.Config("kubernetes")
            self._kubeconfig, self._context = config.get("kubeconfig"), config.get("context")

    @classmethod
    def implied_by(cls, opts: pulumi.ResourceOptions | None) -> "Cluster":
        """For a component that is given none: one for each provider, and one for no provider."""
        provider = _provider_in(opts)
        owner = provider or pulumi.runtime.get_root_resource() or cls
        if owner not in _implied:
            name = provider.pulumi_resource_name if provider else "ambient"
            _implied[owner] = cls(name=f"{name}-kimi-serving")
        return _implied[owner]

    def was_named(self, first: str, others: Iterable[str]) -> None:
        """Keeps what was deployed under earlier names. `first` is the one that it was made with."""
        self._identifier, self._aliases = first, [pulumi.Alias(name=name) for name in others]

    def follow(self, opts: pulumi.ResourceOptions | None) -> None:
        """Takes the cluster of the Kubernetes provider in `opts`, or refuses a different one."""
        provider = _provider_in(opts)
        if provider is None or provider is self._followed:
            return
        self._followed = provider
        self._sources.add(provider)
        kubeconfig, context, override = _settings_of(provider)
        if override:
            raise Refused.because("opts.providers", "sets `cluster`. Name a `context` instead.")
        if not self._is_named and not {"client", "provider"} & vars(self).keys():
            self._kubeconfig, self._context, self._is_named = kubeconfig, context, True
        else:
            self.refuse_other(kubeconfig, context, "opts.providers")

    def refuse_other(self, kubeconfig: str | None, context: str | None, key: str) -> None:
        """Refuses unless these lead to the same server as this does."""
        if (kubeconfig, context) == (self._kubeconfig, self._context):
            return
        if is_unknown([kubeconfig, context]) or not self.is_known:
            return  # The update asks again.
        try:
            ours, theirs = self.client.server, Client(kubeconfig, context).server
        except ClusterError as error:
            raise Refused.because(key, f"{error}. Name the cluster once.") from None
        if ours != theirs:
            raise Refused.because(key, f"names {theirs}, and `cluster` names {ours}. Keep one.")

    @functools.cached_property
    def client(self) -> Client:
        if not self.is_known:
            raise ClusterError("the cluster is not known until the update")
        return Client(self._kubeconfig, self._context)

    @property
    def is_known(self) -> bool:
        """False in a preview of the update that creates the cluster."""
        return not is_unknown([self._kubeconfig, self._context])

    @functools.cached_property
    def provider(self) -> pulumi.ProviderResource:
        kubeconfig = self._kubeconfig
        is_text = kubeconfig and is_kubeconfig_text(kubeconfig)
        settings = {
            "kubeconfig": pulumi.Output.secret(kubeconfig) if is_text else kubeconfig,
            "context": self._pinned_context(),
            # A constant, so that no kubeconfig edit replaces anything. A check refuses
            # another cluster instead.
            "clusterIdentifier": self._identifier,
            # A rotated token is then an update, and nothing that reads it restarts.
            "enableSecretMutable": "true",
            # Content-named ConfigMaps never change; the others must not vanish for a moment.
            "enableConfigMapMutable": "true",
        }
        if not self.is_known:
            unknown = pulumi.Output.from_input(pulumi.UNKNOWN)
            settings |= {"kubeconfig": unknown, "context": unknown}
        # From 4.29 the provider would refuse the objects that a killed update left behind.
        known = inspect.signature(pulumi_kubernetes.ProviderArgs.__init__).parameters
        if "upsert_existing_objects" in known:
            settings["upsertExistingObjects"] = "true"
        options = pulumi.ResourceOptions(
            version=PROVIDER_VERSION, depends_on=list(self._sources), aliases=self._aliases
        )
        return pulumi.ProviderResource("kubernetes", self._name, settings, options)

    def _pinned_context(self) -> str | None:
        """Destroy does not run the program, and must not follow a changed current context."""
        try:
            return self.client.context
        except ClusterError:
            return self._context


_implied: weakref.WeakKeyDictionary[object, Cluster] = weakref.WeakKeyDictionary()


def _provider_in(opts: pulumi.ResourceOptions | None) -> pulumi.ProviderResource | None:
    if opts is None:
        return None
    several = opts.providers or []
    given = [opts.provider, *(several.values() if isinstance(several, Mapping) else several)]
    inherited = opts.parent and opts.parent.get_provider("kubernetes:core/v1:Pod")
    return next((p for p in [*given, inherited] if p and p.package == "kubernetes"), None)


def _settings_of(provider: pulumi.ProviderResource) -> tuple[str | None, str | None, str | None]:
    """Waits for them, since the checks have to run before anything is registered."""
    outputs = [own_output(provider, key) for key in ("kubeconfig", "context", "cluster")]
    kubeconfig, context, override = (
        None if output is None else wait(output.future()) for output in outputs
    )
    # A preview shows a value that is not known yet as it shows one that is not set.
    if not kubeconfig and not stored_id(provider) and not _has_context(context):
        return stand_in(), None, override
    return kubeconfig, context, override


def _has_context(name: str | None) -> bool:
    try:
        return bool(name and Client(None, name))
    except ClusterError:
        return False
