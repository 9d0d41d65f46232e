from pydantic import Field

from ....inputs._model import Model
from ....inputs._quantities import Size
from ....inputs._values import Image, ObjectName
from ..._engine.args import EngineArgs


class Kvd(Model):
    """The tiered KV cache beside each worker. Also the `kvd` key of stack config."""

    memory: Size = Field(default="32Gi", description="The L2 arena, in pinned host memory.")
    size: Size = Field(
        default="200Gi", description="Each role's L3 claim. kvd may fill half of it."
    )
    storage_class: ObjectName | None = Field(default=None, description="By default, the cluster's.")


class InferaArgs(EngineArgs):
    overlay_image: Image
    kvd: Kvd | None = None
