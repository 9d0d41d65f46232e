"""Reads the cluster that Pulumi's `kubernetes:` keys name, which count as `cluster` does."""

import os.path
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...inputs._problems import Problem, Refused, refuse_any
from ...inputs._values import scalar_text
from .settings import ClusterSettings

PROVIDER_KEYS = ("kubeconfig", "context")


@dataclass(frozen=True)
class ProviderConfig:
    kubeconfig: str | None = None
    context: str | None = None
    encrypted: tuple[str, ...] = ()
    """Keys that are secrets in a stack file, and so cannot be read outside Pulumi."""


NO_PROVIDER = ProviderConfig()


def provider_config(config: Mapping[str, Any]) -> ProviderConfig:
    keys = {key.replace(":config:", ":", 1): value for key, value in config.items()}
    if keys.get("kubernetes:cluster"):
        raise Refused.because(
            "kubernetes:cluster",
            "would pair one context's credentials with another server, which is not supported. "
            "Add a context for that cluster to the kubeconfig, and name it in `cluster.context`.",
        )
    given = {key: value for key in PROVIDER_KEYS if (value := keys.get(f"kubernetes:{key}"))}
    secret = tuple(key for key, value in given.items() if isinstance(value, dict | list))
    plain = {key: scalar_text(value) for key, value in given.items() if key not in secret}
    return ProviderConfig(**plain, encrypted=secret)


def refuse_disagreement(own: ClusterSettings, provider: ProviderConfig) -> None:
    refuse_any(
        Problem(f"cluster.{key}", f"differs from `kubernetes:{key}`. Keep one of them.")
        for key in PROVIDER_KEYS
        if (ours := getattr(own, key)) and (theirs := getattr(provider, key))
        if os.path.normpath(ours) != os.path.normpath(theirs)
    )
