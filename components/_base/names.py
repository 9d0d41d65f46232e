"""Naming objects, and the field types that components share."""

import hashlib
import json
import re
from typing import Annotated, Any

from ...inputs._values import Text, matching
from ...kube import _labels as labels
from ...kube._objects import KubeObject

# The longest name made from it is an Indexed Job's pod host name, which must fit 63.
MAX_NAME = 36

Name = Annotated[
    Text,
    matching(
        rf"[a-z]([-a-z0-9]{{0,{MAX_NAME - 2}}}[a-z0-9])?",
        f"up to {MAX_NAME} lower-case letters, digits and '-', starting with a letter",
    ),
]


def digest(content: Any, length: int = 6) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:length]


def dns_safe(text: str, limit: int = MAX_NAME) -> str:
    """`text` as a DNS label that starts with a letter. A cut one gets a hash, to stay unique."""
    label = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")
    if not label[:1].isalpha():
        label = f"kimi-{label}".rstrip("-")
    return label if len(label) <= limit else f"{label[: limit - 5].rstrip('-')}-{digest(text, 4)}"


def metadata(name: str, namespace: str, owner: str) -> KubeObject:
    """Metadata for an object that belongs to the deployment called `owner`."""
    return {"name": name, "namespace": namespace, "labels": {labels.NAME: owner}}


def config_map(owner: str, namespace: str, purpose: str, data: dict[str, str]) -> KubeObject:
    """Named by content, so that an edit restarts the pods that read it."""
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": metadata(f"{owner}-{purpose}-{digest(data)}", namespace, owner),
        "immutable": True,
        "data": data,
    }


def secret(name: str, namespace: str, owner: str, data: dict[str, Any]) -> KubeObject:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": metadata(name, namespace, owner),
        "stringData": data,
    }


HIDDEN = "[secret]"
"""What a rendered Secret shows in place of each value."""
