"""A set of manifests as flat facts, so that two spellings of one deployment compare equal.

Flags are read as the engine would read them: `$(VAR)` expanded, ConfigMap values looked up,
`--flag=value` split and JSON parsed. Volumes go by where they are mounted, not by their name.
"""

import contextlib
import json
import re
import shlex

import yaml

from kimi_serving.inputs._quantities import quantity


def facts_of(documents):
    config_maps = {
        d["metadata"]["name"]: d.get("data") for d in documents if d["kind"] == "ConfigMap"
    }
    engine = next(
        d for d in documents if d["kind"] in ("InferaDeployment", "DynamoGraphDeployment")
    )
    spec = dict(engine["spec"])
    facts = {"apiVersion": engine["apiVersion"]}
    facts |= _flat("annotations", engine["metadata"].get("annotations", {}))
    roles = spec.pop("services", None) or {c["name"]: c for c in spec.pop("components")}
    facts |= _flat("spec", spec)
    channels = set()
    for domain in (d for d in documents if d["kind"] == "ComputeDomain"):
        channel = dict(domain["spec"]["channel"])
        channels.add(channel.pop("resourceClaimTemplate")["name"])
        facts |= _flat("computeDomain", {**domain["spec"], "channel": channel})
    claims = {d["metadata"]["name"]: d for d in documents if d["kind"] == "PersistentVolumeClaim"}
    for name, role in roles.items():
        role = {"replicas": 1, **role}
        template = role.pop("podTemplate", None) or {"spec": role.pop("extraPodSpec")}
        if role.get("componentType") == "worker":
            role.setdefault("port", 30000)
        role |= template.get("metadata", {})
        facts |= _flat(name, role)
        facts |= _pod_facts(name, template["spec"], config_maps, channels, claims)
    return facts


def _pod_facts(role, pod, config_maps, channels, claims):
    pod = dict(pod)
    volumes = {volume["name"]: volume for volume in pod.pop("volumes", [])}
    facts = {}
    for container in [*pod.pop("initContainers", []), *pod.pop("containers")]:
        prefix = f"{role}.{container['name']}"
        facts |= _container_facts(prefix, container, volumes, config_maps, claims)
    for claim in pod.pop("resourceClaims", []):
        from_domain = claim["resourceClaimTemplateName"] in channels
        facts[f"{role}.resourceClaims.{claim['name']}"] = (
            "the domain's" if from_domain else "unknown"
        )
    return facts | _flat(role, pod)


def _container_facts(prefix, container, volumes, config_maps, claims):
    container = {"imagePullPolicy": "IfNotPresent", **container}
    env = {}
    for entry in container.pop("env", []):
        source = entry.get("valueFrom", {}).get("configMapKeyRef")
        value = config_maps[source["name"]][source["key"]] if source else entry.get("value")
        env[entry["name"]] = entry["valueFrom"] if value is None else _expanded(value, env)
    words = [*container.pop("command", []), *container.pop("args", [])]
    facts = {}
    if words[:2] == ["/bin/bash", "-c"]:
        facts[f"{prefix}.shell"] = True
        words = shlex.split(words[2].partition("\nexec ")[2].replace("\\\n", " "))
    program, flags = _command([_expanded(word, env) for word in words])
    for mount in container.pop("volumeMounts", []):
        mount = dict(mount)
        source = {k: v for k, v in volumes[mount.pop("name")].items() if k != "name"}
        path = mount.pop("mountPath")
        if name := source.get("configMap", {}).get("name"):
            source = {"configMap": True}
            folder, _, file = flags.get("config", "").rpartition("/")
            flags |= yaml.safe_load(config_maps[name][file]) if folder == path else {}
        if name := source.get("persistentVolumeClaim", {}).get("claimName"):
            source = {"claim": claims[name]["spec"] if "kvd" in name else "the cache"}
        facts |= _flat(f"{prefix}.mounts.{path}", mount | source)
    resources = container.pop("resources", {})
    for part, amounts in resources.items():
        parsed = amounts if part == "claims" else {k: quantity(v) for k, v in amounts.items()}
        facts |= _flat(f"{prefix}.resources.{part}", parsed)
    return {
        **facts,
        f"{prefix}.program": program,
        **_flat(prefix, {f"--{flag}": value for flag, value in flags.items()}),
        **{f"{prefix}.env.{name}": value for name, value in env.items()},
        **_flat(prefix, container),
    }


def _expanded(text, env):
    def value(found):
        return env[found[1]] if isinstance(env.get(found[1]), str) else found[0]

    return re.sub(r"\$\((\w+)\)", value, text)


def _command(words):
    program, flags, flag = [], {}, None
    for word in words:
        if word.startswith("--"):
            flag, has_value, word = word[2:].partition("=")
            assert flag not in flags, f"--{flag} is given twice"
            flags[flag] = True
            if not has_value:
                continue
        if flag is None:
            program.append(word)
            continue
        assert flags[flag] is True, f"--{flag} has two values"
        flags[flag] = word
        with contextlib.suppress(ValueError):
            flags[flag] = json.loads(word)
    return program, flags


def _flat(prefix, value):
    if not isinstance(value, dict):
        return {prefix: value}
    if not value and (prefix.endswith("emptyDir") or ".--" in prefix):
        return {prefix: True}
    return {k: v for key, item in value.items() for k, v in _flat(f"{prefix}.{key}", item).items()}
