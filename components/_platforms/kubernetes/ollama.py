"""The small model on ollama."""

import math

from ..._base.jobs import restricted_container
from ..._base.pod_parts import flag_words, patched
from ..._engine.guard import LOOPBACK, GuardConfig, guard_config_map, guard_patch
from ..._engine.pods import pod_annotations, role_pod
from ..._engine.stopping import until_no_connections
from ..._engine.workload import PodGroup, Workload, deployment, engine_name, pod_labels
from .args import PlainArgs

PORT = 11434
_WEIGHTS = "/model"
_HOME = "/home/ollama"


def ollama_workload(args: PlainArgs) -> Workload:
    role = args.roles["worker"]
    main = {
        "command": [*role.command, *flag_words(role.args)],
        "workingDir": _WEIGHTS,
        "ports": [{"name": "http", "containerPort": PORT}],
        # ollama imports its working folder through its own server. As a startup probe the
        # import is retried until that server is up, with no shell script around the two.
        "startupProbe": {
            "exec": {"command": ["ollama", "create", args.served_model or args.weights.repo]},
            "periodSeconds": 2,
            "timeoutSeconds": args.load_timeout_seconds,
            "failureThreshold": math.ceil(args.load_timeout_seconds / 2),
        },
        "readinessProbe": {"httpGet": {"path": "/", "port": PORT}, "periodSeconds": 2},
        "securityContext": restricted_container(),
        "volumeMounts": [
            args.weights.folder_mount("model", _WEIGHTS),
            {"name": "home", "mountPath": _HOME},
        ],
    }
    pod = {
        "automountServiceAccountToken": False,
        "volumes": [args.weights.pod_volume("model"), {"name": "home", "emptyDir": {}}],
    }
    address, guard, support = f"0.0.0.0:{PORT}", None, {}
    if args.guard:
        guard = GuardConfig(port=PORT, open_paths=["/"])
        address, support = (
            f"{LOOPBACK}:{guard.engine_port}",
            {"guard": guard_config_map(args, guard)},
        )
        pod = patched(pod, guard_patch(args, args.guard, guard))
    env = {"HOME": _HOME, "OLLAMA_HOST": address}
    spec = role_pod(args, "worker", main, env, pod, until_no_connections(PORT, args.drain_seconds))
    name = engine_name(args, "plain")
    annotations = pod_annotations(args, "worker")
    group_labels = pod_labels(args, name, "worker", [spec, annotations], serves=True)
    group = PodGroup("worker", spec, group_labels, role.replicas)
    return Workload(deployment(args, name, group, annotations), [group], PORT, support, guard=guard)
