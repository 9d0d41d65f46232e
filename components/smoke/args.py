from pydantic import Field

from ...recipes.model import Model
from ...recipes.values import Url, Word
from ..jobs import JobOwner


class SmokeSettings(Model):
    """The `smoke` key of stack config."""

    checks: list[Word] | None = Field(
        default=None, description="By default, what the recipe claims."
    )


class SmokeTestArgs(JobOwner):
    base_url: Url
    model: str | None = Field(
        default=None, description="By default, the first that the endpoint lists."
    )
    checks: list[str] = ["text"]
