"""Stack config being put together, with a comment for each thing that was found or assumed."""

import copy
import re
from dataclasses import dataclass, field
from typing import Any

from ...inputs._problems import printable
from ...inputs._yaml import to_yaml
from ...kube._objects import dig
from ...stacks._config.settings import Settings
from ...stacks._config.stack import PREFIX, PROJECT


@dataclass
class Draft:
    config: dict[str, Any]
    comments: dict[str, list[str]] = field(default_factory=dict)
    """By top-level key, since Pulumi drops deeper comments when it rewrites the file."""
    notes: list[str] = field(default_factory=list)
    """For the terminal."""
    secrets: list[str] = field(default_factory=list)
    """The keys that are left for `pulumi config set --secret`."""

    def get(self, path: str) -> Any:
        return dig(self.config, *path.split("."))

    def set(self, path: str, value: Any, why: str | None = None) -> None:
        *parents, key = path.split(".")
        self.config = section = copy.deepcopy(self.config)
        for parent in parents:
            section = section.setdefault(parent, {})
        section[key] = value
        if why:
            self.comments.setdefault(path.partition(".")[0], []).append(why)
            self.notes.append(f"{path}: {why}")

    def secret_commands(self, project: str, stack: str) -> list[str]:
        """Without the prefix, Pulumi would file a key under the project's own name."""
        prefix = "" if project == PROJECT else PREFIX
        return [f"pulumi config set --secret {prefix}{key} --stack {stack}" for key in self.secrets]

    def text(self, heading: list[str]) -> str:
        order = [field.alias for field in Settings.model_fields.values()]
        lines = [*map(_comment, heading), "config:"]
        for key in sorted(self.config, key=order.index):
            lines += [f"  {_comment(text)}" for text in self.comments.get(key, [])]
            entry = to_yaml({"config": {PREFIX + key: self.config[key]}})
            lines.append(entry.removeprefix("config:\n").removesuffix("\n"))
        return "\n".join(lines) + "\n"


def _comment(text: str) -> str:
    """Names come from the cluster, so a line break in one must not end the comment."""
    return "# " + re.sub(r"\s+", " ", printable(text))
