"""What the CoreWeave components are told, and the request bodies that follow from it."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ....inputs._model import Model
from ....inputs._values import DnsLabel, Repository, Text, Url, matching
from ..._smoke.args import SmokeSettings
from ..._weights.settings import S3Settings, SourceUri
from .settings import BucketName, CapacityClass, Identifier, ModelPath, OrgId, Uuid, Zone

Body = dict[str, Any]

MAX_GATEWAY_NAME = 38
MODEL_NAME = r"[A-Za-z0-9._:/-]{4,63}"
# CoreWeave copies everything under the model's path, and nothing else, to this folder.
MOUNT = "/tmp/model"

Commit = Annotated[str, matching(r"[0-9a-f]{40}", "a full commit hash")]


class Snapshot(Model):
    repo: Repository
    commit: Commit
    source: SourceUri | None = Field(default=None, description="A bucket, in place of the hub.")

    def __str__(self) -> str:
        return self.source or f"{self.repo} at {self.commit}"

    @property
    def draft_folder(self) -> str:
        """Where it goes, below the served model, when it is the draft."""
        return f"speculator/{self.repo}/{self.commit}"


class BucketArgs(Model):
    name: BucketName
    zone: Zone
    org_id: OrgId
    manage_policy: bool = True
    profile: str | None = None


class StagingArgs(Model):
    bucket: BucketArgs
    path: ModelPath
    served: Snapshot
    draft: Snapshot | None = None
    upload: bool = True
    mirror: Url | None = None
    s3: S3Settings = S3Settings()
    ca: str | None = Field(default=None, description="PEM certificates to trust.")
    parallelism: int = Field(default=8, ge=1, description="Files in flight.")

    @property
    def snapshots(self) -> dict[str, Snapshot]:
        """Each snapshot under its prefix in the bucket, the served one first."""
        draft = {f"{self.path}/{self.draft.draft_folder}": self.draft} if self.draft else {}
        return {self.path: self.served, **draft}

    @property
    def draft_in_container(self) -> str | None:
        return f"{MOUNT}/{self.draft.draft_folder}" if self.draft else None

    @property
    def uri(self) -> str:
        return f"s3://{self.bucket.name}/{self.path}"


class GatewayArgs(Model):
    name: Annotated[DnsLabel, Field(max_length=MAX_GATEWAY_NAME)]
    zone: Zone
    adopt: Uuid | None = None

    def body(self) -> Body:
        return {
            "name": self.name,
            "zones": [self.zone],
            "coreWeaveAuth": {},
            "bodyBasedRouting": {"apiType": "API_TYPE_OPENAI"},
        }


class DeploymentArgs(Model):
    name: DnsLabel
    engine: Identifier
    engine_version: Identifier
    engine_config: dict[str, Text] = Field(default={}, description="A bare flag is empty text.")
    engine_env: dict[str, Text] = {}
    instance_type: Identifier
    gpu_count: Literal[1, 2, 4, 8, 16]
    served_model: Annotated[str, matching(MODEL_NAME, "4 to 63 letters, digits and ._:/-")]
    bucket: BucketName
    path: ModelPath
    min_replicas: int = 1
    max_replicas: int = 1
    concurrency: int | None = None
    priority: int | None = None
    claims: list[Uuid] = []
    capacity_classes: list[CapacityClass] = []
    traffic_weight: int = 100
    paused: bool = False
    adopt: Uuid | None = None
    load_timeout_seconds: int = 3600
    settle_seconds: int = 120
    smoke: SmokeSettings = SmokeSettings()

    def body(self, gateway_id: Any) -> Body:
        classes = [
            f"CAPACITY_CLASS_{name.upper().replace('-', '_')}"
            for name in dict.fromkeys(self.capacity_classes)
        ]
        return {
            "name": self.name,
            "gatewayIds": [gateway_id],
            "runtime": {
                "engine": self.engine,
                "version": self.engine_version,
                **_those_set(engineConfig=self.engine_config, engineEnv=self.engine_env),
            },
            "resources": {"instanceType": self.instance_type, "gpuCount": self.gpu_count},
            "model": {"name": self.served_model, "bucket": self.bucket, "path": self.path},
            "autoscaling": _those_set(
                min=self.min_replicas,
                max=self.max_replicas,
                concurrency=self.concurrency,
                priority=self.priority,
                claims=self.claims,
                capacityClasses=classes,
            ),
            "traffic": {"weight": self.traffic_weight},
            **_those_set(disabled=self.paused),
        }


def _those_set(**fields: Any) -> Body:
    return {name: value for name, value in fields.items() if value}
