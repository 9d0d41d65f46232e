"""Why a role restarts: its entry in the live engine beside the planned one, on any platform."""

import json
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import yaml

from ....components._base.pod_parts import flag_words
from ....components._engine.guard import GUARD_CONTAINER
from ....components._weights.pod_patches import CHECK_CONTAINER, has_check_hook
from ....inputs._plain_data import leaves
from ....kube._engines import pod_spec_in, role_entry
from ....kube._objects import KubeObject, containers_of, dig, values_under
from ..._plan.difference import Difference, Reason
from .flags import command_line, parse_flags

_WEIGHTS = "weights"
_OF_THE_CHECK = re.compile(f"{CHECK_CONTAINER} |volume start-check-")
_OF_THE_GUARD = re.compile(f"{GUARD_CONTAINER} |volume guard-")

ConfigMaps = Callable[[str], KubeObject | None]


class _Field(NamedTuple):
    name: str
    has_default: bool = False
    """The API server may have filled it in, so its absence from the plan is no change."""


def role_changes(
    role: str, before: KubeObject, after: KubeObject, old_maps: ConfigMaps, new_maps: ConfigMaps
) -> list[Reason]:
    old_entry, new_entry = role_entry(before["spec"], role), role_entry(after["spec"], role)
    if not old_entry or not new_entry:
        return []
    old, new = _described(old_entry, old_maps), _described(new_entry, new_maps)
    fields = [field for field in {**old, **new} if old.get(field) != new.get(field)]
    by_key = []
    for describe, its_own in ((_start_check_change, _OF_THE_CHECK), (_guard_change, _OF_THE_GUARD)):
        if lines := describe(pod_spec_in(old_entry), pod_spec_in(new_entry)):
            by_key += lines
            fields = [field for field in fields if not its_own.match(field.name)]
    fields = [field for field in fields if field in new or not field.has_default]
    if not (fields or by_key) and _order(old) != _order(new):
        return ["the order of its flags or variables changes"]
    changes = [
        "the weights' source or revision changes"
        if field.name == _WEIGHTS
        else Difference(field.name, old.get(field), new.get(field))
        for field in sorted(fields, key=lambda field: field.has_default)
    ]
    return [*by_key, *changes]


def _start_check_change(before: KubeObject, after: KubeObject) -> list[str]:
    """One line for the container, the hook and the volumes of `weights.checkAtStart`."""

    def parts(spec: KubeObject) -> int:
        return sum(c["name"] == CHECK_CONTAINER or has_check_hook(c) for c in containers_of(spec))

    old, new = parts(before), parts(after)
    if old == new:
        return []
    if not new:
        return ["weights.checkAtStart no longer checks the weights as a pod starts"]
    if not old:
        return ["weights.checkAtStart adds a check of the weights as a pod starts"]
    verb = "also checks" if new > old else "no longer checks"
    return [f"weights.checkAtStart {verb} the weights as a container restarts"]


def _guard_change(before: KubeObject, after: KubeObject) -> list[str]:
    """One line for the guard's container and volumes."""
    old, new = (
        any(item["name"] == GUARD_CONTAINER for item in containers_of(spec))
        for spec in (before, after)
    )
    if old == new:
        return []
    verb = "adds" if new else "no longer has"
    return [f"engineKey {verb} a guard, which refuses callers with no key"]


def _order(described: dict[_Field, str]) -> list[_Field]:
    return [field for field in described if field.name.startswith(("--", "env."))]


def _described(entry: KubeObject, maps: ConfigMaps) -> dict[_Field, str]:
    spec, named = pod_spec_in(entry), {}
    defaulted = {key: value for key, value in entry.items() if isinstance(value, str)}
    for container in containers_of(spec):
        prefix = "" if container["name"] == "main" else f"{container['name']} "
        named |= {prefix + name: value for name, value in _container(container, maps)}
        for key in container.keys() & {"startupProbe", "securityContext"}:
            defaulted |= dict(leaves(container[key], prefix + key))
    for key, value in spec.items():
        if key == "nodeSelector":
            named |= {f"nodeSelector.{name}": text for name, text in value.items()}
        elif key in ("tolerations", "affinity", "imagePullSecrets"):
            named[key] = json.dumps(value, sort_keys=True)
        elif key not in ("containers", "initContainers", "volumes"):
            defaulted |= dict(leaves(value, key))
    for annotations in values_under(entry, "annotations"):
        named |= {f"annotations.{name}": text for name, text in annotations.items()}
    for volume in spec.get("volumes", []):
        if name := dig(volume, "configMap", "name"):
            named |= _options_in(maps(name))
        else:
            defaulted |= {f"volume {volume['name']} {path}": v for path, v in leaves(volume)}
    return {
        **{_Field(name): value for name, value in named.items()},
        **{_Field(name, has_default=True): str(value) for name, value in defaulted.items()},
    }


def _container(container: KubeObject, maps: ConfigMaps) -> Iterator[tuple[str, str]]:
    yield "image", container.get("image", "")
    for flag, value in parse_flags(command_line(container)).items():
        yield f"--{flag}" if flag else "command", value
    for item in container.get("env", []):
        value = item.get("value", "")
        if source := dig(item, "valueFrom", "configMapKeyRef"):
            value = dig(maps(source["name"]), "data", source["key"], default=source["name"])
        elif source := item.get("valueFrom"):
            value = " ".join(str(v) for path, v in sorted(leaves(source)) if "apiV" not in path)
        if item["name"].endswith("_ARGS") and value.startswith("--"):
            yield from ((f"--{k}", v) for k, v in parse_flags(value.split()).items() if k)
            continue
        if (container["name"], item["name"]) == (CHECK_CONTAINER, "VIEWS"):
            continue  # The engine's own container shows that the weights change.
        yield _WEIGHTS if "kimi-serving/homes/" in value else f"env.{item['name']}", value
    for mount in container.get("volumeMounts", []):
        if mount.get("subPath", "").startswith("kimi-serving/"):
            yield _WEIGHTS, mount["subPath"]
    for path, value in leaves(container.get("resources", {}), "resources"):
        yield path, str(value)


def _options_in(config_map: KubeObject | None) -> dict[str, str]:
    """Engine options that are kept in a YAML file."""
    found = {}
    for file, text in dig(config_map, "data", default={}).items():
        try:
            options = None if file.endswith(".py") else yaml.safe_load(text)
        except yaml.YAMLError:
            continue
        if isinstance(options, dict):
            flags = parse_flags(flag_words(json.loads(json.dumps(options, default=str))))
            found |= {f"--{flag}": value for flag, value in flags.items() if flag}
    return found
