"""The benchmark Job runs for real, with the AIPerf that its image would hold."""

import tempfile

from ...components._jobs import SCRIPTS_PACKAGE
from ...components._scripts.bench_commands import RELEASE_FOR, RELEASES
from .._node.box import Box
from .._toolchain.aiperf import aiperf_python
from .base import Process, Program
from .job_script import is_our_script


class _Benchmark(Process):
    def __init__(self, box: Box, release: str) -> None:
        python = aiperf_python(RELEASES[release])
        # AIPerf keeps sockets there, and the container's own /tmp is too long a path for one.
        self._scratch = tempfile.TemporaryDirectory(prefix="aiperf-", ignore_cleanup_errors=True)
        env = {"TMPDIR": self._scratch.name, "HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}
        super().__init__(box, [str(python), *box.argv[1:]], env)

    def stop(self) -> None:
        super().stop()
        self._scratch.cleanup()


def start(box: Box) -> Program | None:
    release = RELEASE_FOR.get(box.env.get("BENCH_KIND", ""))
    if release and box.argv[2:] == [f"{SCRIPTS_PACKAGE}.bench"] and is_our_script(box):
        return _Benchmark(box, release)
    return None
