"""The folders and addresses of the real cluster. The addresses exist only in its sandbox."""

from dataclasses import dataclass

from kimi_serving.rehearsal._folder import ClusterFolder
from kimi_serving.rehearsal._toolchain.cache import cache_folder

FOLDER = ClusterFolder(cache_folder().resolve() / "real")
LOGS = cache_folder().resolve() / "real-logs"
TOOLS = (cache_folder() / "tools").resolve()
VOLUMES = FOLDER.root / "volumes"

# The control plane, DNS, the registry, the hub and the tests.
HOST = "10.200.0.1"
REGISTRY_PORT = 5000
SGLANG_RUNNER_PORT = 5001
POD_RANGE = "10.244.0.0/16"
SERVICE_RANGE = "10.96.0.0/16"
# Every name under this domain leads to Traefik.
PUBLIC_DOMAIN = "kimi.test"
TRAEFIK_ADDRESS = "10.96.0.80"


@dataclass(frozen=True)
class Node:
    number: int
    gpu: str
    gpu_count: int = 8
    is_tainted: bool = False
    cores: int = 1
    memory: str = "1536M"

    @property
    def name(self):
        return f"node-{self.number}"

    @property
    def address(self):
        return f"10.200.0.{10 + self.number}"

    @property
    def pod_range(self):
        return f"10.244.{self.number}.0/24"


# A stack's CPU requests must fit its cores.
MAIN_NODE = Node(1, "h200", gpu_count=128, cores=2, memory="8G")
# The tests of a two-pod worker start these, and lose one.
WORKER_PAIR = (Node(2, "b200", is_tainted=True), Node(3, "b200", is_tainted=True))
NODES = (MAIN_NODE, *WORKER_PAIR)
