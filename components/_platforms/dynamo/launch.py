"""How a worker's engine is started.

The command is `python3 -m dynamo.<engine>` with one word per argument, which is a shape that
the operator can add the multi-node flags to.
"""

from dataclasses import dataclass, field
from typing import Any

from ....inputs._yaml import to_yaml
from ....kube._objects import KubeObject, name_of
from ....recipes._engines.registry import describe_engine
from ....recipes._roles import RoleName
from ..._base.jobs import script_container, script_files
from ..._base.names import config_map
from ..._base.pod_parts import patched
from ..._scripts.weights import layout
from .args import DynamoArgs, ModelCard


@dataclass(frozen=True)
class Launch:
    flags: dict[str, Any]
    env: dict[str, Any]
    pod: KubeObject = field(default_factory=dict)
    support: dict[str, KubeObject] = field(default_factory=dict)


def launch_of(args: DynamoArgs, name: RoleName) -> Launch:
    engine = describe_engine(args.engine)
    variable = engine.wrapped_timeout_variable
    env = {variable: args.load_timeout_seconds} if variable else {}
    flags = {"served-model-name": args.served_model, **args.roles[name].args}
    if engine.wrapped_options_in_file:
        return _with_options_file(args, name, flags, env)
    return Launch({engine.model_flag: args.weights.repo, **flags}, env)


def _with_options_file(
    args: DynamoArgs, name: RoleName, given: dict[str, Any], env: dict[str, Any]
) -> Launch:
    """The engine's own options go in a file, one per role, and Dynamo's on the command line."""
    engine, folder = describe_engine(args.engine), f"/etc/{args.engine}"
    dynamo_flags = {flag: value for flag, value in given.items() if flag.startswith("dyn-")}
    options = {flag: value for flag, value in given.items() if flag not in dynamo_flags}
    file = f"{'agg' if name == 'worker' else name}.yaml"
    config = config_map(
        args.name, args.namespace, f"{engine.name}-{name}", {file: to_yaml(options)}
    )
    served = args.weights.checkpoints[0]
    model_path = f"{args.cache_path}/{layout.view(served.repo, served.revision)}"
    mount = {"name": f"{engine.name}-config", "mountPath": folder, "readOnly": True}
    pod = {
        "containers": [{"name": "main", "volumeMounts": [mount]}],
        "volumes": [{"name": mount["name"], "configMap": {"name": name_of(config)}}],
    }
    support = {f"{engine.name}-{name}": config}
    if args.model_card:
        scripts = config_map(args.name, args.namespace, "model-card", script_files("model_card"))
        support["model-card"] = scripts
        pod = patched(pod, _model_card_patch(args, args.model_card, name, model_path, scripts))
    flags = {"config": f"{folder}/{file}", engine.model_flag: model_path, **dynamo_flags}
    return Launch(flags, {"MODEL_PATH": model_path, **env}, pod, support)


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
