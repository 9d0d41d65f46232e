"""Simulated GPU workers and routers. They start only if the weights are where they are told."""

import json
from pathlib import Path

import yaml

from ....kube import _labels as labels
from ....kube._objects import gpus_of, labels_of
from ..container import Container
from .base import Finished, Program
from .metrics import MeteredWorker
from .router import Router


def start(container: Container) -> Program | None:
    found = labels_of(container.pod)
    is_engine = gpus_of(container.pod["spec"]) or found.get(labels.ROLE) == "frontend"
    if labels.ENGINE not in found or container.spec["name"] != "main" or not is_engine:
        return None
    for model, pattern in _needed(container):
        folder = _model_folder(container, model)
        if folder is None or not any(file.exists() for file in folder.glob(pattern)):
            container.say(f"OSError: no {pattern} was found for the model {model}")
            return Finished(1)
        container.say(f"Simulated: found the model {model}")
    if found[labels.ROLE] != "frontend":
        served = _option(container, "served-model-name") or container.env.get(
            "NIM_SERVED_MODEL_NAME"
        )
        container.simulation.served_models[container.pod["metadata"]["uid"]] = (
            served or "rehearsal-model"
        )
    return Router(container) if labels.SERVES in found else MeteredWorker(container)


def _option(container: Container, name: str) -> str | None:
    """A flag's value, from the command line or from the file that `--config` names."""
    config = container.flag("config")
    options = yaml.safe_load(container.path(config).read_text()) if config else {}
    return container.flag(name) or options.get(name)


def _needed(container: Container) -> list[tuple[str, str]]:
    """Each model that the container names, and a file that it must have."""
    model = container.flag("model", "model-path") or container.env.get("NIM_MODEL_PATH")
    if container.argv[:2] == ["vllm", "serve"]:
        model = model or container.argv[2]
    draft = json.loads(container.flag("speculative-config") or "{}").get("model")
    draft = draft or container.flag("speculative-draft-model-path")
    tuning_file = container.env.get("NIM_CONFIG_FILE", "").rpartition("/")
    wanted = [
        (model or ("(none given)" if gpus_of(container.pod["spec"]) else None), "*.safetensors"),
        (container.flag("router-tokenizer-path"), "tokenizer*"),
        (draft, "config.json"),
        (tuning_file[0], tuning_file[2]),
    ]
    return [(name, pattern) for name, pattern in wanted if name]


def _model_folder(container: Container, model: str) -> Path | None:
    """A path, or an id resolved as the hub client does offline."""
    if model.startswith("/"):
        return container.path(model)
    cache = (
        container.path(container.env.get("HF_HOME", "/"))
        / "hub"
        / f"models--{model.replace('/', '--')}"
    )
    reference = cache / "refs" / "main"
    return cache / "snapshots" / reference.read_text() if reference.is_file() else None
