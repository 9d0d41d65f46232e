"""The `rollout` and `canary` keys of stack config."""

from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from ...inputs._key_facts import NotInArgs
from ...inputs._model import Model
from ...inputs._spelling import folded
from ...inputs._values import SecondsOrZero
from ...recipes._roles import RoleOverrides
from .._weights.settings import WeightsSettings


def _in_any_spelling(value: Any) -> Any:
    known = {folded(name): name for name in get_args(Strategy)}
    return known.get(folded(value.replace("/", "")), value) if isinstance(value, str) else value


def _two_decimals(percent: float) -> float:
    if round(percent, 2) != percent:
        raise ValueError(f"got {percent:g}. Give at most two decimals.")
    return percent


Strategy = Literal["inPlace", "rolling", "blueGreen"]


class RolloutSettings(Model):
    strategy: Annotated[
        Strategy, BeforeValidator(_in_any_spelling), NotInArgs(value="blueGreen")
    ] = Field(
        default="rolling",
        description="`rolling` replaces one replica at a time, `blueGreen` all on spare GPUs, and "
        "`inPlace` all at once, with an outage.",
    )
    drain: Annotated[SecondsOrZero, Field(le=1500)] = Field(
        default=600,
        description="The longest that a stopping pod waits for its requests: up to 25m, or 0.",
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
