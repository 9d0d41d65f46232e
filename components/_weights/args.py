"""Which checkpoints to fetch, and how an engine mounts them afterwards."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from ...inputs._model import Model
from ...inputs._values import ObjectName, Repository, Revision, Url
from ...kube._objects import KubeObject
from .._cache.args import CacheVolume
from .._jobs import JobOwner
from .._scripts import layout

HUB = "https://huggingface.co"
DEFAULT_PARALLELISM = 4


def _certificates(text: str) -> str:
    """Only the certificates, so that a key in the same file reaches no pod spec."""
    found = re.findall(
        r"-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]+-----END CERTIFICATE-----", text
    )
    if not found:
        raise ValueError("holds no certificate. Give the PEM text, and not a file's name.")
    return "\n".join(found) + "\n"


Pem = Annotated[str, Field(max_length=65536), AfterValidator(_certificates)]
Parallelism = Annotated[int, Field(ge=1, le=64)]


class WeightsSettings(Model):
    """The `weights` key of stack config."""

    repo: Repository | None = Field(
        default=None, description="By default, the recipe's checkpoint."
    )
    revision: Revision | None = Field(
        default=None, description="Resolved once; it never moves by itself."
    )
    draft_revision: Revision | None = Field(
        default=None, description="The same, for the draft model."
    )
    mirror: Url | None = Field(
        default=None, description="A hub address to use in place of the public one."
    )
    token_secret: ObjectName | None = Field(
        default=None, description="A Secret with the key HF_TOKEN."
    )
    proxy: Url | None = Field(default=None, description="An HTTP proxy for the download.")
    ca: Pem | None = Field(default=None, description="PEM certificates for the download to trust.")
    parallelism: Parallelism | None = Field(
        default=None, description="Download pods: by default 4, and 1 on a ReadWriteOnce claim."
    )
    pre_pull: bool = Field(
        default=True, description="Pull the engine's images during the download."
    )


class Checkpoint(Model):
    repo: Repository
    revision: Revision = "main"


class Weights(Model):
    """Checkpoints on a cache, the served one first. Pods name a view, and never a commit."""

    volume: CacheVolume
    checkpoints: list[Checkpoint] = Field(min_length=1)

    @property
    def repo(self) -> str:
        return self.checkpoints[0].repo

    def pod_volume(self, name: str) -> KubeObject:
        return {"name": name, **self.volume.source}

    def folder_mount(self, name: str, path: str) -> KubeObject:
        """The served checkpoint as a plain folder at `path`."""
        view = layout.view(self.repo, self.checkpoints[0].revision)
        return {"name": name, "mountPath": path, "subPath": str(view), "readOnly": True}

    def hub_home(self, mount_path: str) -> str:
        """The HF_HOME that holds every checkpoint, with the whole volume at `mount_path`."""
        return f"{mount_path}/{layout.home([(c.repo, c.revision) for c in self.checkpoints])}"


class WeightDownloadArgs(JobOwner):
    volume: CacheVolume
    checkpoints: list[Checkpoint] = Field(min_length=1)
    mirror: Url | None = None
    token_secret: ObjectName | None = None
    proxy: Url | None = None
    ca: Pem | None = None
    parallelism: Parallelism | None = None
    nodes: list[ObjectName] = Field(
        default=[], description="Where its pods may run; empty for any."
    )

    @property
    def pods(self) -> int:
        """How many share the work on one copy of the cache."""
        if self.volume.nodes or self.volume.one_node:
            return 1
        return self.parallelism or DEFAULT_PARALLELISM

    @property
    def weights(self) -> Weights:
        return Weights(volume=self.volume, checkpoints=self.checkpoints)
