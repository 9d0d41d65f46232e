"""How a worker's engine is started.

The command is `python3 -m dynamo.<engine>` with one word per argument, which is a shape that
the operator can add the multi-node flags to.
"""

from dataclasses import dataclass, field
from typing import Any

from ....inputs._yaml import to_yaml
from ....kube._objects import KubeObject, name_of
from ....recipes._roles import RoleName
from ..._base.jobs import script_container, script_files
from ..._base.names import config_map
from ..._base.pod_parts import patched
from ..._scripts.weights import layout
from .args import DynamoArgs, ModelCard

_SGLANG_CONFIG = "/etc/sglang"


@dataclass(frozen=True)
class Launch:
    flags: dict[str, Any]
    env: dict[str, Any]
    pod: KubeObject = field(default_factory=dict)
    support: dict[str, KubeObject] = field(default_factory=dict)


def launch_of(args: DynamoArgs, name: RoleName) -> Launch:
    return _sglang(args, name) if args.engine == "sglang" else _vllm(args, name)


def _vllm(args: DynamoArgs, name: RoleName) -> Launch:
    flags = {"model": args.weights.repo, "served-model-name": args.served_model}
    env = {"VLLM_ENGINE_READY_TIMEOUT_S": args.load_timeout_seconds}
    return Launch(flags | args.roles[name].args, env)


def _sglang(args: DynamoArgs, name: RoleName) -> Launch:
    """SGLang's own options go in a file, one per role, and Dynamo's on the command line."""
    given = {"served-model-name": args.served_model, **args.roles[name].args}
    dynamo_flags = {flag: value for flag, value in given.items() if flag.startswith("dyn-")}
    options = {flag: value for flag, value in given.items() if flag not in dynamo_flags}
    file = f"{'agg' if name == 'worker' else name}.yaml"
    config = config_map(args.name, args.namespace, f"sglang-{name}", {file: to_yaml(options)})
    served = args.weights.checkpoints[0]
    model_path = f"{args.cache_path}/{layout.view(served.repo, served.revision)}"
    mount = {"name": "sglang-config", "mountPath": _SGLANG_CONFIG, "readOnly": True}
    pod = {
        "containers": [{"name": "main", "volumeMounts": [mount]}],
        "volumes": [{"name": "sglang-config", "configMap": {"name": name_of(config)}}],
    }
    support = {f"sglang-{name}": config}
    if args.model_card:
        scripts = config_map(args.name, args.namespace, "model-card", script_files("model_card"))
        support["model-card"] = scripts
        pod = patched(pod, _model_card_patch(args, args.model_card, name, model_path, scripts))
    return Launch(
        {"config": f"{_SGLANG_CONFIG}/{file}", "model-path": model_path, **dynamo_flags},
        {
            "MODEL_PATH": model_path,
            "SGLANG_UNBALANCED_MODEL_LOADING_TIMEOUT_S": args.load_timeout_seconds,
        },
        pod,
        support,
    )


def cache_mount(args: DynamoArgs) -> KubeObject:
    """The whole volume, since a hub cache's links lead out of its own folder."""
    return {"name": "model-cache", "mountPath": args.cache_path, "readOnly": True}


def _model_card_patch(
    args: DynamoArgs, card: ModelCard, name: RoleName, model_path: str, scripts: KubeObject
) -> KubeObject:
    env = {"MODEL_PATH": model_path, "CARD_DIR": card.path, "MODEL_TYPE": card.model_type}
    stage = script_container("model-card", "model_card", args.roles[name].image or "", env)
    mount = {"name": "model-card", "mountPath": card.path}
    stage["volumeMounts"] += [cache_mount(args), mount]
    return {
        "initContainers": [stage],
        "containers": [{"name": "main", "volumeMounts": [mount]}],
        "volumes": [
            {"name": "model-card", "emptyDir": {}},
            {"name": "scripts", "configMap": {"name": name_of(scripts)}},
        ],
    }
