"""Compares a manifest's pod with the one that its recipe renders, so that no change is silent."""

import json
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from ...components._base.pod_parts import value_text
from ...inputs._quantities import canonical_quantity
from ...kube._objects import containers_of
from .pods import Pod

_LONGEST_SHOWN = 70
_FROM_THE_CACHE = "Pods read one verified commit from the cache."
_FROM_THE_TIMEOUT = "It follows `loadTimeout`."
_JOINS_RANKS = "The ranks are joined from `nodeCount`."
_BEHIND_THE_LEADER = "In a stack only the leader takes requests, and spreads them over the ranks."
_REASONS = {
    "env HF_*": _FROM_THE_CACHE,
    "env *_CACHE": _FROM_THE_CACHE,
    "env *TIMEOUT*": _FROM_THE_TIMEOUT,
    "startupProbe": _FROM_THE_TIMEOUT,
    "*Probe": "The platform has its own.",
    "--served-model-name": "`servedModel` is one name.",
    "model": _FROM_THE_CACHE,
    "--*-path": _FROM_THE_CACHE,
    "--download-dir": _FROM_THE_CACHE,
    "--nnodes": _JOINS_RANKS,
    "--node-rank": _JOINS_RANKS,
    "--*-addr": _JOINS_RANKS,
    "--distributed-executor-backend": _JOINS_RANKS,
    "--data-parallel-*": _BEHIND_THE_LEADER,
    "--api-server-count": _BEHIND_THE_LEADER,
    "resourceClaims": "The stack makes its own ComputeDomain.",
    "resources.*/gpu": "It is what the parallelism flags need.",
}


def changes(theirs: Pod, ours: Pod, weights_path: str | None) -> Iterator[str]:
    """Each thing of `theirs` that is missing or different."""
    before, after = _facts(theirs), _facts(ours)
    for name, value in before.items():
        if after.get(name, ...) == value:
            continue
        reason = next((why for pattern, why in _REASONS.items() if fnmatchcase(name, pattern)), "")
        reason = _FROM_THE_CACHE if name == f"mount {weights_path}" else reason
        if name not in after:
            what = "is left out" if _is_long(value) else f"{value} is left out"
        elif _is_long(value) or _is_long(after[name]):
            what = "is replaced"
        else:
            what = f"{value} becomes {after[name]}"
        yield f"{name}: {what}. {reason}".strip()
    if others := dict.fromkeys(theirs.script.other_commands):
        yield f"the shell script: only the engine's command is kept, and not {', '.join(others)}."
    for name in dict.fromkeys(theirs.repeated):
        yield f"--{name}: is given twice, and the value that the engine would use is kept."
    used = {mount.volume for mount in theirs.mounts.values()}
    used |= {m["name"] for c in containers_of(theirs.rest) for m in c.get("volumeMounts", [])}
    for name, source in theirs.volumes.items():
        if name not in used and source not in ours.volumes.values():
            yield f"volume {name}: nothing mounts it."


def additions(theirs: Pod, ours: Pod) -> list[str]:
    before = _facts(theirs)
    added = [name for name in _facts(ours) if name not in before]
    return list(
        dict.fromkeys(n.partition(".")[0] if n.startswith("container ") else n for n in added)
    )


def _is_long(text: str) -> bool:
    return len(text) > _LONGEST_SHOWN or "\n" in text


def _facts(pod: Pod) -> dict[str, str]:
    main, rest = dict(pod.main), dict(pod.rest)
    facts: dict[str, Any] = {"command": " ".join(pod.program) or None}
    facts["model"] = pod.model or None
    facts |= {f"--{name}": value for name, value in pod.flags.items()}
    facts |= {f"env {name}": value for name, value in pod.env.items()}
    for path, mount in pod.mounts.items():
        if path != pod.config_mount:
            facts[f"mount {path}"] = {**mount.source, **mount.mount}
    for container in [*rest.pop("initContainers", []), *rest.pop("containers", [])]:
        mounts = {
            m["mountPath"]: m.get("readOnly", False) for m in container.get("volumeMounts", [])
        }
        facts |= _flat(f"container {container['name']}", {**container, "volumeMounts": mounts})
    for toleration in rest.pop("tolerations", []):
        parts = [str(toleration.get(key, "")) for key in ("key", "value", "effect")]
        facts[f"toleration of {':'.join(filter(None, parts)) or 'every taint'}"] = True
    probes = {key: main.pop(key) for key in list(main) if key.endswith("Probe")}
    ports = {f"port {port['containerPort']}": True for port in main.pop("ports", [])}
    facts |= probes | ports | _flat("", main) | _flat("pod", rest)
    return {name: _text(name, value) for name, value in facts.items() if value is not None}


def _flat(prefix: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict) or prefix.endswith("ffinity.nodeAffinity"):
        return {prefix.removeprefix("pod.") if "securityContext" not in prefix else prefix: value}
    return {
        name: leaf
        for key, item in value.items()
        for name, leaf in _flat(f"{prefix}.{key}".removeprefix("."), item).items()
    }


def _text(name: str, value: Any) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value, sort_keys=True, separators=(",", ":"))
    try:
        return canonical_quantity(value_text(value)) if "resources." in name else value_text(value)
    except ValueError:
        return value_text(value)
