"""Simulated GPU workers and routers. They start only if the weights are where they are told."""

import json
from pathlib import Path

import yaml

from ...kube import _labels as labels
from ...kube._objects import gpus_of, labels_of
from .._node.box import Box
from .base import Finished, Program
from .router import Router


def start(box: Box) -> Program | None:
    found = labels_of(box.pod)
    is_engine = gpus_of(box.pod["spec"]) or found.get(labels.ROLE) == "frontend"
    if labels.ENGINE not in found or box.container["name"] != "main" or not is_engine:
        return None
    for model, pattern in _needed(box):
        folder = _model_folder(box, model)
        if folder is None or not any(file.exists() for file in folder.glob(pattern)):
            box.say(f"OSError: no {pattern} was found for the model {model}")
            return Finished(1)
        box.say(f"Simulated: found the model {model}")
    if found[labels.ROLE] != "frontend":
        served = _option(box, "served-model-name") or box.env.get("NIM_SERVED_MODEL_NAME")
        box.world.served_models[box.pod["metadata"]["uid"]] = served or "rehearsal-model"
    return Router(box) if labels.SERVES in found else Program()


def _option(box: Box, name: str) -> str | None:
    """A flag's value, from the command line or from the file that `--config` names."""
    config = box.flag("config")
    options = yaml.safe_load(box.path(config).read_text()) if config else {}
    return box.flag(name) or options.get(name)


def _needed(box: Box) -> list[tuple[str, str]]:
    """Each model that the container names, and a file that it must have."""
    model = box.flag("model", "model-path") or box.env.get("NIM_MODEL_PATH")
    draft = json.loads(box.flag("speculative-config") or "{}").get("model")
    tuning_file = box.env.get("NIM_CONFIG_FILE", "").rpartition("/")
    wanted = [
        (model or ("(none given)" if gpus_of(box.pod["spec"]) else None), "*.safetensors"),
        (box.flag("router-tokenizer-path"), "tokenizer*"),
        (draft, "config.json"),
        (tuning_file[0], tuning_file[2]),
    ]
    return [(name, pattern) for name, pattern in wanted if name]


def _model_folder(box: Box, model: str) -> Path | None:
    """A path, or an id resolved as the hub client does offline."""
    if model.startswith("/"):
        return box.path(model)
    cache = box.path(box.env.get("HF_HOME", "/")) / "hub" / f"models--{model.replace('/', '--')}"
    reference = cache / "refs" / "main"
    return cache / "snapshots" / reference.read_text() if reference.is_file() else None
