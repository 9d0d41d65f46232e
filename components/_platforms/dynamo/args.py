from typing import Annotated

from pydantic import Field

from ....inputs._model import Model
from ....inputs._values import ExactText, ObjectName, matching
from ..._compute_domain.args import ComputeDomainArgs
from ..._engine.args import EngineArgs

Clique = Annotated[
    ExactText, matching(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", "a nvidia.com/gpu.clique value")
]


class DynamoSettings(Model):
    """The `dynamo` key of stack config."""

    queue: ObjectName | None = Field(
        default=None, description="The KAI queue of a multi-node target. By default, dynamo."
    )
    clique: Clique | None = Field(
        default=None, description="The NVLink domain to use. By default, any one."
    )


class ModelCard(Model):
    """A folder of the checkpoint's small files, with `model_type` changed in its config."""

    path: str
    model_type: str


class DynamoArgs(EngineArgs, DynamoSettings):
    cache_path: str = "/shared-model-cache"
    worker_name: str = "Worker"
    frontend_names_model: bool = False
    model_card: ModelCard | None = None
    nvlink: bool = Field(default=False, description="Whether the GPU's NVLink spans nodes.")

    @property
    def multi_node(self) -> bool:
        return any(role.node_count > 1 for role in self.workers.values())

    @property
    def compute_domain(self) -> ComputeDomainArgs | None:
        """Needed wherever NVLink carries a worker's ranks, or KV between workers."""
        needed = self.nvlink and (self.multi_node or self.disaggregated)
        return ComputeDomainArgs(name=self.name, namespace=self.namespace) if needed else None
