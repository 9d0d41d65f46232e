from pydantic import Field

from ....recipes._engines.description import Server
from ....recipes._engines.registry import describe
from ..._compute_domain.args import ComputeDomainArgs
from ..._engine.args import EngineArgs


class PlainArgs(EngineArgs):
    cache_path: str = "/model-cache"
    nvlink: bool = Field(default=False, description="Whether the GPU's NVLink spans nodes.")

    @classmethod
    def of(cls, args: EngineArgs) -> "PlainArgs":
        return args if isinstance(args, cls) else cls(**dict(args))

    @property
    def runs_ollama(self) -> bool:
        """A recipe or a program may leave `engine` at its default, and give ollama's command."""
        program = "".join(self.roles["worker"].command[:1]).rpartition("/")[2]
        return "ollama" in (self.engine, program)

    @property
    def server(self) -> Server | None:
        return None if self.runs_ollama else describe(self.engine).server

    @property
    def multi_node(self) -> bool:
        return not self.runs_ollama and self.roles["worker"].node_count > 1

    @property
    def compute_domain(self) -> ComputeDomainArgs | None:
        needed = self.nvlink and self.multi_node
        return ComputeDomainArgs(name=self.name, namespace=self.namespace) if needed else None
