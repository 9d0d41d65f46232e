"""The `autoscaling` key of a GPU role."""

import zoneinfo
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from ...inputs._key_facts import NotInArgs, NotOn
from ...inputs._model import Invalid, Model
from ...inputs._values import Seconds, Text
from ...recipes._roles import RoleOverrides
from .._scripts.worker import cron


def _cron(text: str) -> str:
    cron.parse(text)
    return " ".join(text.split())


def _timezone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise ValueError(f"got {name[:80]!r}. Give a name such as Europe/Berlin.") from None
    return name


Cron = Annotated[Text, AfterValidator(_cron)]
Window = Annotated[Seconds, Field(le=3600)]


class Schedule(Model):
    start: Cron = Field(description="A cron expression. Start one load time early.")
    end: Cron = Field(description="A cron expression.")
    timezone: Annotated[Text, AfterValidator(_timezone)] = Field(
        default="UTC", description="Such as Europe/Berlin."
    )
    replicas: int = Field(ge=1, le=1000, description="At least this many, in between.")


class Autoscaling(Model):
    min: int = Field(default=1, ge=1, le=1000, description="Never 0: nothing could wake it.")
    max: int = Field(ge=1, le=1000, description="The most replicas.")
    requests: int | None = Field(
        default=None, ge=1, description="Running and waiting requests for each replica."
    )
    schedule: list[Schedule] = Field(
        default=[], max_length=20, description="Each has `start`, `end`, `timezone`, `replicas`."
    )
    scale_up_after: Window = Field(default=180, description="How long demand must stay high.")
    scale_down_after: Window = Field(default=3600, description="How long it must stay low.")

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.max < self.min:
            raise Invalid("max", f"got {self.max}, below `min`. Give {self.min} or more.")
        if not (self.requests or self.schedule):
            raise Invalid("requests", "is needed, or else a `schedule`. Set one of them.")
        for index, window in enumerate(self.schedule):
            if not self.min <= window.replicas <= self.max:
                advice = f"got {window.replicas}. Give {self.min} to {self.max}."
                raise Invalid(f"schedule.{index}.replicas", advice)
            if window.start == window.end:
                raise Invalid(f"schedule.{index}.end", "is the same as `start`. Give a later one.")
        return self


class WorkerSettings(RoleOverrides):
    """The keys of `workers`, `prefill` and `decode`."""

    autoscaling: Annotated[
        Autoscaling | None, NotInArgs(), NotOn("coreweave", instead="Use `coreweave.autoscaling`.")
    ] = Field(default=None, description="In place of `replicas`.")
