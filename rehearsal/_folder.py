"""The files of one embedded cluster."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._toolchain.cache import cache_folder


@dataclass(frozen=True)
class ClusterFolder:
    root: Path

    @classmethod
    def default(cls) -> "ClusterFolder":
        return cls(cache_folder() / "cluster")

    def part(self, *names: str) -> Path:
        """A subfolder, made if need be."""
        path = self.root.joinpath(*names)
        path.mkdir(parents=True, exist_ok=True)
        return path

    @property
    def kubeconfig(self) -> Path:
        return self.root / "kubeconfig"

    @property
    def session(self) -> Path:
        return self.root / "session.json"

    def read(self, name: str) -> Any:
        """What `write` stored under `name`, or None."""
        try:
            return json.loads((self.root / f"{name}.json").read_text())
        except FileNotFoundError:
            return None

    def write(self, name: str, content: Any) -> None:
        """Share `content` between the supervisor and its callers. Readers never see a part."""
        draft = self.root / f"{name}.{os.urandom(4).hex()}.draft"
        draft.write_text(json.dumps(content))
        draft.replace(self.root / f"{name}.json")
