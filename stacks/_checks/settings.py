from pydantic import Field

from ...recipes._model import Model
from ...recipes._values import Word


class CheckSettings(Model):
    """The `checks` key of stack config."""

    skip: list[Word] = Field(default=[], description="Names of checks to leave out.")
