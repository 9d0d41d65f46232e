from pydantic import Field

from ...recipes.model import Model
from ...recipes.values import Text


class CoreWeaveSettings(Model):
    """The `coreweave` key of stack config."""

    zone: Text = Field(description="The gateway's zone, such as US-EAST-04A.")
    bucket: Text = Field(description="The bucket that holds the weights.")
    org_id: Text = Field(description="Your organization's id.")
