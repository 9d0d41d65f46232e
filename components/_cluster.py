"""One cluster, as Pulumi's provider and as our own client, so that the two cannot differ."""

import functools
import inspect
from pathlib import Path

import pulumi
import pulumi_kubernetes
from pulumi_kubernetes import _utilities

from ..kube._client import Client, ClusterError, is_kubeconfig_text

PROVIDER_VERSION = _utilities.get_version()


class Cluster:
    """`kubeconfig` is a path or the file's text; by default both it and `context` are kubectl's.

    Give each `Cluster` of one program its own `name`. Nothing is registered until it is used.
    """

    def __init__(
        self, kubeconfig: str | None = None, context: str | None = None, name: str = "cluster"
    ) -> None:
        if kubeconfig and not is_kubeconfig_text(kubeconfig):
            kubeconfig = str(Path(kubeconfig).expanduser())
        self._kubeconfig = kubeconfig
        self._context = context
        self._name = name

    @functools.cached_property
    def client(self) -> Client:
        return Client(self._kubeconfig, self._context)

    @functools.cached_property
    def provider(self) -> pulumi.ProviderResource:
        kubeconfig = self._kubeconfig
        is_text = kubeconfig and is_kubeconfig_text(kubeconfig)
        settings = {
            "kubeconfig": pulumi.Output.secret(kubeconfig) if is_text else kubeconfig,
            "context": self._pinned_context(),
            # A constant, so that no kubeconfig edit replaces anything. A check refuses
            # another cluster instead.
            "clusterIdentifier": self._name,
            # A rotated token is then an update, and nothing that reads it restarts.
            "enableSecretMutable": "true",
            # Content-named ConfigMaps never change; the others must not vanish for a moment.
            "enableConfigMapMutable": "true",
        }
        # From 4.29 the provider would refuse the objects that a killed update left behind.
        known = inspect.signature(pulumi_kubernetes.ProviderArgs.__init__).parameters
        if "upsert_existing_objects" in known:
            settings["upsertExistingObjects"] = "true"
        options = pulumi.ResourceOptions(version=PROVIDER_VERSION)
        return pulumi.ProviderResource("kubernetes", self._name, settings, options)

    def _pinned_context(self) -> str | None:
        """Destroy does not run the program, and must not follow a changed current context."""
        try:
            return self.client.context
        except ClusterError:
            return self._context
