from pydantic import Field

from ....recipes._engines.description import EngineServer
from ....recipes._engines.registry import OLLAMA, describe_engine
from ..._compute_domain.args import ComputeDomainArgs
from ..._engine.args import EngineArgs
from ..._engine.guard import Guard


class PlainArgs(EngineArgs):
    cache_path: str = "/model-cache"
    nvlink: bool = Field(default=False, description="Whether the GPU's NVLink spans nodes.")
    guard: Guard | None = Field(default=None, description="Refuses all callers but the proxy.")

    @classmethod
    def of(cls, args: EngineArgs) -> "PlainArgs":
        return args if isinstance(args, cls) else cls(**dict(args))

    @property
    def runs_ollama(self) -> bool:
        return self.engine == OLLAMA.name

    @property
    def server(self) -> EngineServer | None:
        return describe_engine(self.engine).server

    @property
    def multi_node(self) -> bool:
        return not self.runs_ollama and self.roles["worker"].node_count > 1

    @property
    def compute_domain(self) -> ComputeDomainArgs | None:
        needed = self.nvlink and self.multi_node
        return ComputeDomainArgs(name=self.name, namespace=self.namespace) if needed else None
