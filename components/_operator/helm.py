"""Helm's own history of an operator's release, and taking up a release that was left installed.

Pulumi's provider can only install a release that is not in its state, and Helm installs over an
existing one only if that is marked as failed. It then adopts the running objects.
"""

import base64
import gzip
import json
from dataclasses import dataclass
from typing import Any

from ...kube._client import CONFIG_MAP, SECRET, Client
from ...kube._objects import KubeObject, dig, labels_of, name_of
from .args import OperatorArgs
from .images import parts_in_use

# Stored on clusters: never rename.
_INSTALLED_BY_US = "kimi-serving/installed"
_BEING_TAKEN_UP = "kimi-serving is about to install over this release"


@dataclass(frozen=True)
class History:
    """Helm's Secret of each revision, oldest first."""

    secrets: list[KubeObject]

    @classmethod
    def read(cls, client: Client, namespace: str, release: str) -> "History":
        secrets = client.each(SECRET, namespace, {"owner": "helm", "name": release})
        return cls(sorted(secrets, key=lambda item: int(labels_of(item).get("version", 0))))

    @property
    def is_ours(self) -> bool:
        return any(_INSTALLED_BY_US in labels_of(item) for item in self.secrets)

    @property
    def never_succeeded(self) -> bool:
        return {labels_of(item).get("status") for item in self.secrets} == {"failed"}

    @property
    def latest(self) -> dict[str, Any] | None:
        """None where there is none that can be read."""
        try:
            packed = base64.b64decode(base64.b64decode(self.secrets[-1]["data"]["release"]))
            return json.loads(gzip.decompress(packed))
        except (LookupError, ValueError, OSError):
            return None

    @property
    def values(self) -> dict[str, Any] | None:
        latest = self.latest
        return None if latest is None else latest.get("config") or {}

    def dropped_parts(self, args: OperatorArgs) -> list[str]:
        """The Helm values that turn a part on, such as Grove, and that `args` no longer sets."""
        running, staying = (
            {part.when for part in parts_in_use(args, values).values() if part.when}
            for values in (self.values or {}, args.values)
        )
        return sorted(running - staying)

    def why_not_taken_up(self, args: OperatorArgs) -> str | None:
        """An install runs none of a chart's upgrade steps, and removes nothing."""
        version = dig(self.latest, "chart", "metadata", "version", default=args.version)
        needs = [f"`values.{value}: true`" for value in self.dropped_parts(args)]
        if version.lstrip("v") != args.version.lstrip("v"):
            needs.insert(0, f'`version: "{version}"`')
        if not needs:
            return None
        return (
            f"the Helm release {args.release} was left installed, and can only be taken up as it "
            f"is. Deploy once with {' and '.join(needs)}, and change that afterwards. Or, if "
            f"nothing uses it, first run: {uninstall_command(args.namespace, args.release)}"
        )


def uninstall_command(namespace: str, release: str) -> str:
    return f"helm uninstall --namespace {namespace} {release}"


def holder_name(release: str) -> str:
    return f"{release}-holder"


def holder_object(args: OperatorArgs, stack: str) -> KubeObject:
    """Says which Pulumi stack manages the release. It goes with that stack; the release stays."""
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": holder_name(args.release), "namespace": args.namespace},
        "data": {"stack": stack},
    }


def left_release(client: Client, args: OperatorArgs) -> History | None:
    """The release's history, if we installed it and no stack manages it any more."""
    history = History.read(client, args.namespace, args.release)
    # In this order, since a stack writes its holder before it labels the release.
    is_left = history.is_ours and not client.get(
        CONFIG_MAP, holder_name(args.release), args.namespace
    )
    return history if is_left else None


def allow_install_over(client: Client, history: History) -> None:
    if dig(history.latest, "info", "status") == "deployed":
        _set_status(client, history, "failed", _BEING_TAKEN_UP)


def mark_as_ours(client: Client, args: OperatorArgs) -> None:
    history = History.read(client, args.namespace, args.release)
    if dig(history.latest, "info", "description") == _BEING_TAKEN_UP:
        # After an interrupted update, Pulumi had the release already and installed nothing.
        _set_status(client, history, "deployed", "Install complete")
    if history.secrets and not history.is_ours:
        label = {"metadata": {"labels": {_INSTALLED_BY_US: "true"}}}
        client.patch(SECRET, name_of(history.secrets[-1]), args.namespace, label)


def _set_status(client: Client, history: History, status: str, description: str) -> None:
    secret, release = history.secrets[-1], history.latest or {}
    release["info"] |= {"status": status, "description": description}
    packed = base64.b64encode(gzip.compress(json.dumps(release).encode())).decode()
    unchanged = {"resourceVersion": secret["metadata"]["resourceVersion"]}
    changes = {
        "metadata": {"labels": {"status": status}, **unchanged},
        "stringData": {"release": packed},
    }
    client.patch(SECRET, name_of(secret), secret["metadata"]["namespace"], changes)
