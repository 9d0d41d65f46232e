"""What an engine would choke on once it has its GPUs. None of it needs a cluster."""

import math
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from ....components._base.check import check
from ....components._base.pod_parts import references
from ....components._engine.pods import config_key
from ....components._engine.workload import PodGroup
from ....inputs._problems import Problem, counted, listed, suggest, warning
from ....inputs._quantities import quantity
from ....kube._objects import KubeObject, containers_of, dig, gpus_of
from ....kube._scheduling import pinned_hosts
from ....recipes._engines.description import GIB
from .context import CheckContext
from .flags import command_line, engine_flags, flag_key, key_under, launched, parse_flags

# What LeaderWorkerSet, every operator and the kubelet add to a container.
_INJECTED = re.compile(r"(LWS|KUBERNETES)_\w+|POD_(NAME|NAMESPACE|UID)")


@check("fields", "pods")
def fields(context: CheckContext) -> list[Problem]:
    """A field that a pod spec does not have, with the nearest one that it does; a request above its
    limit. A wrong type, quantity or label value is refused too, and cannot be skipped."""
    return context.pod_problems


@check("parallelism", "pods")
def parallelism(context: CheckContext) -> Iterator[Problem]:
    """Tensor x pipeline x data parallelism that differs from a replica's GPUs."""
    recipe = context.plan.recipe
    for group in context.workers:
        per_pod, flags = gpus_of(group.spec), engine_flags(context, group)
        splits = recipe.engine.splits(flags)
        names = [name for name in splits if name in flags]
        # Where the recipe has no such flag, a file that we cannot read holds the other factors.
        is_whole = any(
            not setting.layer.is_users
            for path, history in recipe.merged(group.role).history.items()
            if path[0] == "args" and recipe.engine.flags.canonical(path[1]) in splits[:1]
            for setting in history
        )
        if not names and not is_whole:
            continue
        typed = [key for name in splits if (key := flag_key(context, group.role, name))]
        section = f"{config_key(group.role)}.args"
        key = [*typed, *(f"{section}.{name}" for name in names), section][0]
        if bad := [name for name in names if not re.fullmatch("[1-9][0-9]{0,5}", flags[name])]:
            if "$" not in flags[bad[0]]:
                yield Problem(key, f"--{bad[0]} is {flags[bad[0]]!r}. Give a whole number.")
            continue
        used, held = math.prod(int(flags[name]) for name in names), per_pod * group.node_count
        if used != held if is_whole else held % used:
            product = " x ".join(f"{name} {flags[name]}" for name in names) or "no parallelism"
            yield Problem(
                key,
                f"{product} = {counted(used, 'GPU')}, but a {group.role} replica has "
                f"{counted(group.node_count, 'node')} x {counted(per_pod, 'GPU')} = {held}. "
                "Make the two equal; `replicas` adds whole workers.",
            )


@check("pinned-nodes", "pods")
def pinned_nodes(context: CheckContext) -> Iterator[Problem]:
    """Prefill and decode pinned to one node, or a worker pinned to fewer nodes than it spans."""
    pinned = {group.role: pinned_hosts(group.spec) for group in context.workers}
    prefill, decode = pinned.get("prefill"), pinned.get("decode")
    if prefill and decode and len(prefill | decode) == 1:
        host = min(decode)
        yield Problem(
            context.typed.key_of(host, "decode"),
            f"prefill and decode are both pinned to {host}, but the KV handoff needs two nodes. "
            "Give each its own.",
        )
        return
    for group in context.workers:
        hosts = pinned[group.role]
        if hosts is not None and len(hosts) < group.node_count:
            yield Problem(
                context.typed.role_key(config_key(group.role), "nodes"),
                f"a {group.role} replica spans {counted(group.node_count, 'node')}, but its "
                f"selectors leave it {listed(sorted(hosts))}. Name more.",
            )


@check("synthetic", "pods")
def synthetic(context: CheckContext) -> Iterator[Problem]:
    """Faked draft acceptance without `benchmarkOnly`."""
    # The `speculation` key guards itself. This is for a flag, a patch or a recipe.
    if context.settings.benchmark_only and not context.settings.expose:
        return
    for group in context.workers:
        if path := context.plan.recipe.engine.fakes_acceptance(launched(context, group)):
            yield Problem(
                key_under(context, group.role, path),
                "fakes the acceptance of draft tokens, so answers would be wrong. Remove that, "
                "or set `benchmarkOnly: true` with no `expose`.",
            )


def is_synthetic(context: CheckContext, group: PodGroup) -> bool:
    return bool(context.plan.recipe.engine.fakes_acceptance(launched(context, group)))


@check("roles-agree", "pods")
def roles_agree(context: CheckContext) -> Iterator[Problem]:
    """Prefill and decode that differ in what their engine needs alike, such as the block size."""
    if len(context.workers) != 2:
        return
    engine = context.plan.recipe.engine
    prefill, decode = (engine.handoff(launched(context, group)) for group in context.workers)
    for path in (path for path in prefill if prefill[path] != decode[path]):
        key = key_under(context, "decode", path)
        if not (key.startswith("decode.") and key in context.typed):
            key = key_under(context, "prefill", path)
        both = (
            f"prefill has {prefill[path] or '(unset)'} and decode has {decode[path] or '(unset)'}"
        )
        if path in engine.may_differ:
            yield warning(key, f"{both}. If that is not meant, set it once, under `workers`.")
        else:
            yield Problem(key, f"{both}, but the two must agree. Set it once, under `workers`.")


@check("references", "pods")
def dangling_references(context: CheckContext) -> Iterator[Problem]:
    """`$(NAME)` with no such variable; a mount with no such volume."""
    platform = context.plan.platform
    yield from platform.reference_problems(context.plan.workload)
    for pod in context.pods:
        volumes = [volume["name"] for volume in pod.spec.get("volumes", [])]
        for container in containers_of(pod.spec):
            where = f"the container {container['name']} of {pod.role}"
            for name, text in _unknown_variables(container, pod.injected_env):
                if name.startswith(platform.injected_env_prefixes):
                    continue
                yield Problem(
                    context.typed.key_of(text, pod.key),
                    f"{where} uses $({name}), and has no such variable before that point. "
                    f"Set it under `env`, or write $$({name}) for the text itself.",
                )
            for mount in container.get("volumeMounts", []):
                if mount["name"] not in volumes:
                    yield Problem(
                        context.typed.role_key(pod.key, "patch"),
                        f"{where} mounts {mount['name']}, and the pod has no such volume. "
                        + (suggest(mount["name"], volumes) if volumes else "Add it."),
                    )


def _unknown_variables(container: KubeObject, injected: Sequence[str]) -> Iterator[tuple[str, str]]:
    if container.get("envFrom"):
        return
    words = command_line(container)
    # In a shell script, $(hostname) is a command.
    is_script = any(re.fullmatch(r"(\S*/)?(ba|da|z)?sh", word) for word in words[:2])
    texts = [(item.get("value", ""), item["name"]) for item in container.get("env", [])]
    known: set[str | None] = set(injected)
    for text, defines in [*texts, *((word, None) for word in words)]:
        for name in references(text):
            is_command = is_script and not defines and not name.isupper()
            if name not in known and not is_command and not _INJECTED.fullmatch(name):
                yield name, text
        known.add(defines)


@check("memory", "pods")
def memory(context: CheckContext) -> Iterator[Problem]:
    """Host caches plus `/dev/shm`, or a sidecar's memory, above the container's limit."""
    for group in context.workers:
        key = context.typed.role_key(config_key(group.role), "resources.limits.memory")
        for container in group.spec["containers"]:
            parts = _memory_parts(context, group, container)
            limit = dig(container, "resources", "limits", "memory")
            ceiling = limit or dig(container, "resources", "requests", "memory")
            if not ceiling or sum(parts.values()) <= quantity(ceiling):
                continue
            terms = " + ".join(f"{name} {_gib(size)}" for name, size in parts.items())
            message = (
                f"{terms}{f' = {_gib(sum(parts.values()))}' if len(parts) > 1 else ''}, but the "
                f"container {container['name']} of {group.role} has a memory "
                f"{'limit' if limit else 'request'} of {ceiling}. Raise that, or shrink the rest."
            )
            # /dev/shm alone is a cap that may never be reached, and a request is no cap at all.
            is_certain = limit and set(parts) != {"/dev/shm"}
            yield Problem(key, message) if is_certain else warning(key, message)


def _memory_parts(
    context: CheckContext, group: PodGroup, container: KubeObject
) -> dict[str, Decimal]:
    if container["name"] != "main":
        return context.plan.platform.sidecar_memory(parse_flags(command_line(container)))
    pinned = context.plan.recipe.engine.host_memory(launched(context, group))
    parts = {name: size for name, size in pinned.items() if size}
    mounts = [m["name"] for m in container.get("volumeMounts", []) if m["mountPath"] == "/dev/shm"]
    volumes = [item for item in group.spec.get("volumes", []) if item["name"] in mounts]
    if shared := dig(volumes, 0, "emptyDir", "sizeLimit") or group.shared_memory:
        parts["/dev/shm"] = quantity(shared)
    return parts


def _gib(size: Decimal | int) -> str:
    return f"{float(round(size / GIB, 1)):g}Gi"


@check("second-engine", "pods")
def second_engine(context: CheckContext) -> Iterator[Problem]:
    """`blueGreen` or a canary, on a target that cannot run two engines."""
    if context.plan.platform.runs_beside_another(context.plan.engine):
        return
    why = "runs two engines, which this target cannot, since they would share kvd's claims."
    if context.settings.rollout.strategy == "blueGreen":
        yield Problem("rollout.strategy", f"blueGreen {why} Remove the key.")
    if context.settings.canary:
        yield Problem("canary", f"{why} Remove the key.")
