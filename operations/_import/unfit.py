"""Takes out of a pod what must not be written: secrets, and what a template left to fill in."""

import re
from typing import Any

from ...components._pod_parts import from_secret, value_text
from ...inputs._plain_data import leaves
from ...inputs._problems import Refused
from ...kube._objects import KubeObject, dig
from .manifest import PLACEHOLDER
from .pods import Pod
from .secrets import holds_a_secret

HUB_TOKENS = ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "hf-token")
_API_KEYS = ("VLLM_API_KEY", "api-key")
# In a flag or a variable, <think> may be one of a model's own tokens.
_LOUD_PLACEHOLDER = re.compile(r"<[A-Z][-A-Z0-9_ ]+>|<(?i:your)[-\w ]*>|^\$\{?[A-Z_]+\}?$")


def remove_unfit(pod: Pod, secret_name: str) -> list[str]:
    """Returns a line for each. A secret variable is read from the Secret `secret_name` instead."""
    left = []
    if holds_a_secret("", " ".join(pod.program)):
        advice = "holds a secret before its first flag. Move that to a variable, and import again."
        raise Refused.because("MANIFEST", f"the engine's command {advice}")
    for shown, values in (("--", pod.flags), ("env ", pod.env)):
        for name, value in list(values.items()):
            is_reference = values is pod.env and isinstance(value, dict)
            if name in _API_KEYS:
                why = "the engine takes no key here. Set `apiKeys`, which guards the endpoint."
            elif is_reference:
                continue
            elif name in HUB_TOKENS:
                why = "a token is never written, and only the download needs one. Set `hfToken`."
            elif found := _LOUD_PLACEHOLDER.search(value_text(value)):
                why = f"{found[0]} is a placeholder. Set your own value."
            elif "$(a-command)" in value_text(value):
                why = "a command's output gave its value. Set it."
            elif not holds_a_secret(name, value):
                continue
            elif values is pod.env:
                values[name] = from_secret(secret_name, name)
                left.append(f"env {name}: {_moved(secret_name)}")
                continue
            else:
                why = "it holds a secret. Pass it as $(NAME), with `env.NAME` from a Secret."
            del values[name]
            left.append(f"{shown}{name}: {why}")
    for section in (pod.main, pod.rest):
        section.update(_fit_fields(section, "", secret_name, left))
        for key in [key for key, value in section.items() if value is None]:
            del section[key]
    for name, source in list(pod.volumes.items()):
        if why := _why_unfit(source):
            del pod.volumes[name]
            for path in [path for path, mount in pod.mounts.items() if mount.volume == name]:
                del pod.mounts[path]
            left.append(f"volume {name}: {why}")
    return left


def remove_unfit_labels(entries: dict[str, str], kind: str) -> list[str]:
    reasons = {name: _why_unfit(value, name) for name, value in entries.items()}
    for name in filter(reasons.get, reasons):
        del entries[name]
    return [f"{kind} {name}: {why}" for name, why in reasons.items() if why]


def _moved(secret_name: str) -> str:
    return f"its value is secret, and is not written. Put it in the Secret {secret_name}."


def _why_unfit(value: Any, name: str = "") -> str | None:
    for _, leaf in leaves(value):
        if holds_a_secret(name, leaf):
            return "it holds a secret."
        if found := PLACEHOLDER.search(str(leaf)):
            return f"{found[0]} is a placeholder. Set your own value."
    return None


def _fit_fields(fields: KubeObject, path: str, secret_name: str, left: list[str]) -> KubeObject:
    """A copy in which each field that cannot be written is None."""
    fit: KubeObject = {}
    for key, value in fields.items():
        if key in ("containers", "initContainers"):
            kept = [item for item in value if _fit_container(item, secret_name, left)]
            fit[key] = kept or None
        elif key == "nodeSelector":
            selector = _fit_fields(value, "nodeSelector.", secret_name, left)
            fit[key] = {k: v for k, v in selector.items() if v is not None} or None
        elif why := _why_unfit(value) or (_has_secret_header(value) and "it holds a secret."):
            fit[key] = None
            left.append(f"{path}{key}: {why}")
        else:
            fit[key] = value
    return fit


def _fit_container(container: KubeObject, secret_name: str, left: list[str]) -> bool:
    name = container["name"]
    for entry in container.get("env", []):
        if "value" in entry and holds_a_secret(entry["name"], entry["value"]):
            del entry["value"]
            entry |= from_secret(secret_name, entry["name"])
            left.append(f"container {name}, env {entry['name']}: {_moved(secret_name)}")
    line = " ".join([*container.get("command", []), *container.get("args", [])])
    if why := _why_unfit([line, container]) or (
        _has_secret_header(container) and "it holds a secret."
    ):
        left.append(f"container {name}: {why}")
    return not why


def _has_secret_header(fields: Any) -> bool:
    if not isinstance(fields, dict):
        return False
    headers = dig(fields, "httpHeaders", default=[])
    is_own = any(holds_a_secret(header["name"], header["value"]) for header in headers)
    return is_own or any(map(_has_secret_header, fields.values()))
