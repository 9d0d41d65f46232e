"""Which checkpoints to fetch, and how an engine mounts them afterwards."""

from pydantic import Field

from ...kube.objects import KubeObject
from ...recipes.model import Model
from ...recipes.values import ObjectName, Repository, Revision, Url
from ..cache.args import CacheVolume
from ..jobs import JobOwner
from ..scripts import layout

HUB = "https://huggingface.co"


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

    @property
    def weights(self) -> Weights:
        return Weights(volume=self.volume, checkpoints=self.checkpoints)
