"""Stack config, from a stack file or from Pulumi, read into the same `Stack`."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..recipes.problems import Problem, Refused, refuse_any
from ..recipes.values import scalar_text
from ..recipes.yaml_text import read_yaml
from .secrets import Secret
from .settings import Settings

PROJECT = "kimi-serving"
PREFIX = f"{PROJECT}:"
SECRET_KEYS = ("hfToken", "ngcApiKey", "apiKeys")


@dataclass(frozen=True)
class Stack:
    """Settings, and where they came from."""

    settings: Settings
    name: str
    project: str = PROJECT
    folder: Path = Path()
    """What relative paths in the settings start from."""

    @property
    def identity(self) -> str:
        return f"{self.project}/{self.name}"


def read_stack_file(path: Path) -> Stack:
    """Needs no passphrase: a secret is noted as present, and never decrypted."""
    name = path.name.removeprefix("Pulumi.").removesuffix(path.suffix)
    return Stack(parse_settings(stack_file_config(path)), name, _project_of(path), path.parent)


def stack_file_config(path: Path) -> dict[str, Any]:
    """Our keys of a stack file, without their prefix, with `Secret()` for each secret."""
    content = read_yaml(path)
    config = content.get("config") if isinstance(content, dict) else None
    if not isinstance(config, dict):
        raise Refused.because(
            str(path), f"has no `config:` map. Put {PREFIX}model and {PREFIX}gpu under one."
        )
    own_project = _project_of(path) == PROJECT
    ours = {
        str(key).removeprefix(PREFIX): value
        for key, value in config.items()
        if str(key).startswith(PREFIX) or (own_project and ":" not in str(key))
    }
    secret_keys = [key for key, value in ours.items() if _holds_secret(value)]
    # Pulumi hands top-level scalars to the program as text.
    return _with_secrets(
        {key: scalar_text(value) for key, value in ours.items()}, secret_keys, False
    )


def pulumi_config(config: Mapping[str, str], secret_keys: Collection[str]) -> dict[str, Any]:
    """Our keys of the config that Pulumi gives a program, where maps and lists are JSON text."""
    ours = {
        key.removeprefix(PREFIX): _decoded(text)
        for key, text in config.items()
        if key.startswith(PREFIX)
    }
    return _with_secrets(ours, [key for key in ours if PREFIX + key in secret_keys], True)


def parse_settings(config: Mapping[str, Any]) -> Settings:
    return Settings.parse({key: _sorted(v) for key, v in config.items() if v not in (None, "")})


def _project_of(stack_file: Path) -> str:
    project_file = stack_file.with_name("Pulumi.yaml")
    project = read_yaml(project_file) if project_file.is_file() else None
    return str(project.get("name", PROJECT)) if isinstance(project, dict) else PROJECT


def _decoded(text: str) -> Any:
    try:
        return json.loads(text) if text[:1] in "[{" else text
    except ValueError:
        return text


def _holds_secret(value: Any) -> bool:
    if isinstance(value, dict):
        return set(value) == {"secure"} or any(map(_holds_secret, value.values()))
    return isinstance(value, list) and any(map(_holds_secret, value))


def _with_secrets(config: dict[str, Any], secret_keys: list[str], readable: bool) -> dict[str, Any]:
    refuse_any(
        Problem(
            key,
            "holds a secret, which would reach state and pod specs in plain text. Put it in a "
            "Kubernetes Secret and name that, for example with an `env` value of "
            "{valueFrom: {secretKeyRef: {name: ..., key: ...}}}.",
        )
        for key in secret_keys
        if key not in SECRET_KEYS
    )
    return config | {key: Secret(config[key] if readable else None) for key in secret_keys}


def _sorted(value: Any) -> Any:
    """Pulumi sorts nested keys, and `render` must give the same flags in the same order."""
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value, key=str)}
    return [_sorted(item) for item in value] if isinstance(value, list) else value
