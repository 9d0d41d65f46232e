"""A pod spec opened up: what its engine is told, wherever the manifest keeps that."""

import copy
import json
import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from ...components._base.pod_parts import references, value_text
from ...inputs._problems import Problem, Refused, refuse_any
from ...inputs._yaml import parse_yaml
from ...kube._objects import KubeObject, dig, name_of
from ...kube._pod_schema import SpecError, spec_errors
from ...recipes._engines.flags import FlagList
from ...recipes._engines.overrides import with_key
from ...recipes._engines.registry import ENGINE_VARIABLES
from ...stacks._checks.harmless import holds_a_secret
from .manifest import PLACEHOLDER
from .shell import Script, unwrapped

_REFERENCE = re.compile(r"\$\$|\$\(([-\w.]+)\)")
_LONGEST_VALUE = 200_000
# Read by an engine or a library, whether or not a flag also uses them.
_RUNTIME = re.compile(
    "|".join([*ENGINE_VARIABLES, "(DYN|INFERA|NCCL|UCX|HF|CUDA|HIP|TORCH|PYTORCH|POD)_"])
)
# What the API server fills in.
_SERVER_DEFAULTS = {
    "dnsPolicy": "ClusterFirst",
    "restartPolicy": "Always",
    "schedulerName": "default-scheduler",
    "terminationGracePeriodSeconds": 30,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "imagePullPolicy": "IfNotPresent",
    "apiVersion": "v1",
    "protocol": "TCP",
    "scheme": "HTTP",
    "successThreshold": 1,
    "defaultMode": 0o644,
}


@dataclass
class Mount:
    mount: KubeObject
    """Less its name and its path."""
    volume: str
    source: KubeObject


@dataclass
class Pod:
    """The engine's container in pieces, and the rest of the spec as it is."""

    script: Script
    env: dict[str, Any]
    mounts: dict[str, Mount]
    main: KubeObject
    """The container, less its name, command line, variables and mounts."""
    rest: KubeObject
    """The spec, less that container and the volumes."""
    volumes: dict[str, KubeObject]
    config_map_keys: dict[str, KubeObject]
    """For each variable whose value was read from a ConfigMap, the reference to it."""
    program: list[str] = field(default_factory=list)
    flags: dict[str, Any] = field(default_factory=dict)
    """Under each flag's own name."""
    spelt: dict[str, str] = field(default_factory=dict)
    fed_flags: set[str] = field(default_factory=set)
    """The variables that were written into flags."""
    model: str = ""
    """What the engine is told to load, once that is taken out of the flags."""
    config_mount: str | None = None
    repeated: list[str] = field(default_factory=list)

    def only_fed_flags(self) -> list[str]:
        """Kept, such a variable would look as if changing it still changed the flag."""
        fed = [name for name in self.env if name in self.fed_flags and not _RUNTIME.match(name)]
        kept = [value_text(value) for name, value in self.env.items() if name not in fed]
        needed = {name for text in kept for name in references(text)}
        return [name for name in fed if name not in needed]


def open_pod(spec: KubeObject, objects: list[KubeObject], where: str) -> Pod:
    spec = _tidied(copy.deepcopy(spec))
    refuse_any(
        Problem(f"{where}: {'.'.join(fault.path)}", _without_value(fault))
        for fault in spec_errors(spec)
        # A placeholder for a label's value is taken out later.
        if fault.malformed
        and not ("nodeSelector" in fault.path[:-1] and PLACEHOLDER.search(fault.message))
    )
    if not spec.get("containers"):
        raise Refused.because(where, "has no container. Correct the manifest.")
    spec.pop("serviceAccount" if "serviceAccountName" in spec else "", None)
    main = max(
        spec["containers"], key=lambda c: ("/gpu" in str(c.get("resources")), c["name"] == "main")
    )
    spec["containers"].remove(main)
    del main["name"]
    volumes = {volume.pop("name"): volume for volume in spec.pop("volumes", [])}
    mounts = {}
    for mount in main.pop("volumeMounts", []):
        name, path = mount.pop("name"), str(PurePosixPath(mount.pop("mountPath")))
        if name not in volumes:
            raise Refused.because(where, f"mounts {name}, and has no such volume. Add it.")
        mounts[path] = Mount(mount, name, volumes[name])
    script = unwrapped([*main.pop("command", []), *main.pop("args", [])])
    env, keys = _environment(main, objects)
    keys = {name: key for name, key in keys.items() if name not in script.exported}
    return Pod(script, env | script.exported, mounts, main, spec, volumes, keys)


def _without_value(fault: SpecError) -> str:
    """An unquoted password may be what YAML read as a number."""
    is_free_text = {"env", "command", "args", "httpHeaders"} & set(fault.path)
    return re.sub(
        r"^got .*\. (?=Give)", "has the wrong type. " if is_free_text else r"\g<0>", fault.message
    )


def _tidied(value: Any, key: str = "") -> Any:
    if isinstance(value, list):
        return [_tidied(item, key) for item in value]
    if not isinstance(value, dict) or key in ("nodeSelector", "matchLabels", "volumeAttributes"):
        return value
    tidied = {name: _tidied(item, name) for name, item in value.items()}
    return {
        name: item
        for name, item in tidied.items()
        if (item not in (None, {}, []) or name == "emptyDir")
        and (
            _SERVER_DEFAULTS.get(name, ...) != item
            or (name, key) == ("restartPolicy", "initContainers")
        )
    } | ({"emptyDir": {}} if value.get("emptyDir", ...) is None else {})


def config_map_data(objects: list[KubeObject], name: Any) -> dict[str, str] | None:
    for item in objects:
        if item["kind"] == "ConfigMap" and name_of(item) == name:
            data = item.get("data")
            return {k: value_text(v) for k, v in data.items()} if isinstance(data, dict) else {}
    return None


def _environment(
    main: KubeObject, objects: list[KubeObject]
) -> tuple[dict[str, Any], dict[str, KubeObject]]:
    """With the values of the ConfigMaps that were given, and the key that each came from."""
    env: dict[str, Any] = {}
    keys: dict[str, KubeObject] = {}
    for source in list(main.get("envFrom", [])):
        owner, prefix = dig(source, "configMapRef", "name"), source.get("prefix", "")
        if (data := config_map_data(objects, owner)) is not None:
            env |= {prefix + name: value for name, value in data.items()}
            keys |= {prefix + name: {"name": owner, "key": name} for name in data}
            main["envFrom"].remove(source)
    if not main.get("envFrom"):
        main.pop("envFrom", None)
    for entry in main.pop("env", []):
        name, source = entry["name"], entry.get("valueFrom")
        key = dig(source, "configMapKeyRef", default={})
        value = dig(config_map_data(objects, key.get("name")), key.get("key", ""))
        keys.pop(name, None)
        if value is not None:
            env[name], keys[name] = value, key
        else:
            env[name] = {"valueFrom": source} if source else entry.get("value", "")
    return env, keys


def read_flags(pod: Pod, known: FlagList, objects: list[KubeObject]) -> None:
    """Fills in the program and its flags, with variables written out and `--config` read."""
    pod.program, given = known.split([_expanded(word, pod) for word in pod.script.words])
    for name, words in given:
        meaning = known.meaning(name)
        # A switch takes no value, so the word after it is the model.
        if meaning and meaning.flag.takes == "switch" and len(words) == 1 and "/" in words[0]:
            pod.program.append(words.pop())
    filed = _from_config_file(pod, dict(given).get("config", []), known, objects)
    flags = [(name, _typed(words)) for name, words in given if filed is None or name != "config"]
    dotted: dict[str, dict[str, Any]] = {}
    for typed, value in [*(filed or {}).items(), *flags]:
        name, *path = (
            known.canonical(typed).split(".") if known.takes_dots else [known.canonical(typed)]
        )
        pod.spelt[name] = known.accepted(typed.partition(".")[0] if path else typed)
        if path:
            text = value[0] if isinstance(value, list) else value
            dotted[name] = with_key(dotted.get(name, {}), path, text)
            continue
        if name in pod.flags and name in known.repeating:
            value = [*_as_list(pod.flags[name]), *_as_list(value)]
        elif pod.flags.get(name, value) != value:
            pod.repeated.append(name)
        pod.flags[name] = value
    pod.repeated += [name for name in dotted if name in pod.flags]
    pod.flags |= dotted


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _expanded(text: str, pod: Pod, depth: int = 0) -> str:
    def value(found: re.Match[str]) -> str:
        name = found[1] or ""
        own = {**pod.script.defaults, **pod.env, **pod.script.local}.get(name)
        if not isinstance(own, str) or depth > 4 or holds_a_secret(name, own):
            return found[0]
        pod.fed_flags.add(name)
        return _expanded(own, pod, depth + 1)

    expanded = _REFERENCE.sub(value, text)
    if len(expanded) > _LONGEST_VALUE:
        raise Refused.because("MANIFEST", "has an argument too long to pass. Shorten it.")
    return expanded


def _from_config_file(
    pod: Pod, words: list[str], known: FlagList, objects: list[KubeObject]
) -> dict[str, Any] | None:
    file = PurePosixPath("".join(words[:1]))
    path = str(file) if str(file) in pod.mounts else str(file.parent)
    mount = pod.mounts.get(path)
    data = mount and config_map_data(objects, dig(mount.source, "configMap", "name"))
    if not (mount and data):
        return None
    name = mount.mount.get("subPath", file.name)
    items = dig(mount.source, "configMap", "items", default=[])
    key = next((item["key"] for item in items if item["path"] == name), name)
    options = parse_yaml(
        data.get(key, "").encode(), f"ConfigMap {mount.source['configMap']['name']}: {key}"
    )
    if not isinstance(options, dict):
        return None
    pod.config_mount = path
    flags = {}
    for name, value in options.items():
        if value is not None and value is not False:
            flags[str(name)] = value
        elif value is False and (meaning := known.meaning(str(name))) and meaning.flag.default:
            # Left out, the flag would be on, or for the engine to decide.
            flags |= {} if meaning.turns_off else {meaning.flag.off[0]: True}
    return flags


def _typed(words: list[str]) -> Any:
    """The value that a recipe would hold, so that it gives the same words again."""
    if not words:
        return True
    if len(words) > 1 or words[0].strip().lower() in ("true", "false", ""):
        return words
    try:
        value = json.loads(words[0], parse_constant=str)
    except (ValueError, RecursionError):
        return words[0]
    is_number = type(value) in (int, float) and abs(value) < 2**53 and value_text(value) == words[0]
    return value if is_number or isinstance(value, dict) else words[0]
