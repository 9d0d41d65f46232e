"""The `coreweave` key of stack config, and the field types that follow CoreWeave's rules."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ....inputs._model import Model
from ....inputs._values import AnyCase, ExactText, Seconds, Text, matching


def _upper(value: Any) -> Any:
    return value.strip().upper() if isinstance(value, str) else value


def _without_slashes(value: Any) -> Any:
    return value.strip("/") if isinstance(value, str) else value


Zone = Annotated[
    Text,
    BeforeValidator(_upper),
    matching(r"[A-Z0-9][-A-Z0-9]{0,61}[A-Z0-9]", "a zone such as US-EAST-04A"),
]
BucketName = Annotated[
    Text,
    matching(
        r"(?!cw-|vip-|xn--|log-stitcher-ch-|int$)[a-z0-9][-a-z0-9]{1,61}[a-z0-9]",
        "3 to 63 lower-case letters, digits and '-', not starting with cw-, vip-, xn-- or "
        "log-stitcher-ch-, and not `int`",
    ),
]
OrgId = Annotated[
    ExactText,
    matching(r"[A-Za-z0-9][-A-Za-z0-9]{0,62}", "the id on the Cloud Console's Settings page"),
]
ModelPath = Annotated[
    ExactText,
    BeforeValidator(_without_slashes),
    matching(
        r"(?a)(?=.{1,400}$)\w[-\w.]*(/\w[-\w.]*)*",
        "a prefix inside the bucket, such as models/kimi-k3: letters, digits and -_./",
    ),
]
Uuid = Annotated[
    Text,
    AnyCase,
    matching(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "the UUID in `spec.id`, not the name"),
]
Identifier = Annotated[
    ExactText, matching(r"(?a)\w[-\w.+]{0,99}", "letters, digits and -_.+, as CoreWeave lists it")
]
CapacityClass = Annotated[Literal["reserved", "on-demand"], AnyCase]


class CoreWeaveAutoscaling(Model):
    min: int | None = Field(
        default=None, ge=1, le=1000, description="Replicas. By default, `workers.replicas`."
    )
    max: int | None = Field(default=None, ge=1, le=1000, description="By default, `min`.")
    concurrency: int | None = Field(
        default=None,
        ge=1,
        le=1_000_000,
        description="Requests in flight that a replica aims for. By default, the recipe's.",
    )
    priority: int | None = Field(default=None, ge=0, le=1000, description="Scaling priority.")
    claims: list[Uuid] = Field(default=[], description="Ids of existing capacity claims.")


class CoreWeaveSettings(Model):
    """The `coreweave` key of stack config."""

    zone: Zone = Field(description="The zone of the gateway and a new bucket, such as US-EAST-04A.")
    bucket: BucketName = Field(description="Holds the weights. Created if absent, never deleted.")
    org_id: OrgId = Field(description="Your organization's id, for the bucket's policy.")
    path: ModelPath | None = Field(
        default=None, description="The weights' prefix. By default, <repository>/<commit>."
    )
    upload: bool = Field(
        default=True, description="False serves what is under `path`, and never asks the hub."
    )
    manage_policy: bool = Field(
        default=True, description="False leaves the bucket's policy to you."
    )
    profile: Text | None = Field(
        default=None, description="An AWS profile for the bucket. By default, the API token."
    )
    autoscaling: CoreWeaveAutoscaling = Field(
        default=CoreWeaveAutoscaling(), description="Replicas and their load."
    )
    capacity_classes: list[CapacityClass] | None = Field(
        default=None,
        min_length=1,
        description="reserved, on-demand or both, in order. By default, the recipe's.",
    )
    traffic_weight: int = Field(
        default=100, ge=0, le=1000, description="Its share among deployments of one model name."
    )
    engine_version: Identifier | None = Field(default=None, description="By default, the recipe's.")
    gateway_id: Uuid | None = Field(
        default=None, description="An existing gateway. It is used as it is, and never deleted."
    )
    deployment_id: Uuid | None = Field(
        default=None, description="An existing deployment, which this stack updates and deletes."
    )
    settle_time: Seconds = Field(
        default=120, description="How long after an update a READY may still be the old one."
    )
