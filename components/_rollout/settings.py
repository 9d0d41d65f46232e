"""The `rollout` and `canary` keys of stack config."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from ...inputs._model import Model
from ...inputs._spelling import folded
from ...inputs._values import Seconds
from ...recipes._roles import RoleOverrides
from .._weights.settings import WeightsSettings

DEFAULT_DRAIN_SECONDS = 600


def _in_any_spelling(value: Any) -> Any:
    known = {folded(name): name for name in ("inPlace", "rolling", "blueGreen")}
    return known.get(folded(value.replace("/", "")), value) if isinstance(value, str) else value


def _two_decimals(percent: float) -> float:
    if round(percent, 2) != percent:
        raise ValueError(f"got {percent:g}. Give at most two decimals.")
    return percent


Strategy = Annotated[Literal["inPlace", "rolling", "blueGreen"], BeforeValidator(_in_any_spelling)]


class RolloutSettings(Model):
    strategy: Strategy = Field(
        default="inPlace",
        description="`rolling` restarts one replica at a time. `blueGreen` needs spare GPUs.",
    )
    drain: Annotated[Seconds, Field(le=1500)] | None = Field(
        default=None, description="How long a stopping pod may finish its streams: up to 25m."
    )
    protect: bool = Field(
        default=False, description="Asks node autoscalers not to consolidate the workers' nodes."
    )


class CanarySettings(Model):
    weight: Annotated[float, AfterValidator(_two_decimals)] = Field(
        ge=0, le=100, description="The percent of requests that it takes."
    )
    replicas: int = Field(default=1, ge=1, le=1000, description="Of each of its GPU roles.")
    workers: RoleOverrides = Field(default=RoleOverrides(), description="Over `workers`.")
    prefill: RoleOverrides = Field(default=RoleOverrides(), description="Over `prefill`.")
    decode: RoleOverrides = Field(default=RoleOverrides(), description="Over `decode`.")
    frontend: RoleOverrides = Field(default=RoleOverrides(), description="Over `frontend`.")
    weights: WeightsSettings = Field(default=WeightsSettings(), description="Over `weights`.")
