"""The benchmark Job runs for real, with the AIPerf that its image would hold."""

import tempfile

from ....components._base.jobs import SCRIPTS_PACKAGE
from ....components._scripts.bench.bench_commands import RELEASE_FOR, RELEASES
from ..._toolchain.aiperf import aiperf_python
from ..container import Container
from .base import Process, Program
from .job_script import is_our_script


class _Benchmark(Process):
    def __init__(self, container: Container, release: str) -> None:
        python = aiperf_python(RELEASES[release])
        # AIPerf keeps sockets there, and the container's own /tmp is too long a path for one.
        self._scratch = tempfile.TemporaryDirectory(prefix="aiperf-", ignore_cleanup_errors=True)
        env = {"TMPDIR": self._scratch.name, "HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}
        super().__init__(container, [str(python), *container.argv[1:]], env)

    def stop(self) -> None:
        super().stop()
        self._scratch.cleanup()


def start(container: Container) -> Program | None:
    release = RELEASE_FOR.get(container.env.get("BENCH_KIND", ""))
    if release and container.argv[2:] == [f"{SCRIPTS_PACKAGE}.bench"] and is_our_script(container):
        return _Benchmark(container, release)
    return None
