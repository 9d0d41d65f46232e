"""A running container."""

import re
from collections.abc import Mapping, Sequence

from ....kube._objects import labels_of
from ..._processes import kill, network_env, spawn
from ..container import Container

DYNAMO_NAMESPACE = "nvidia.com/dynamo-namespace"
"""The label that Dynamo's operator gives its pods."""

# These would let a stack file choose what code runs on this machine, or where traffic goes.
_WITHHELD = re.compile(r"LD_.*|PYTHON.*|PATH|GCONV_PATH|OPENSSL_.*|GGML_.*|.*_PROXY", re.IGNORECASE)


class Program:
    """By itself, one that is Ready at once and runs until it is stopped."""

    def exit_code(self) -> int | None:
        return None

    def is_ready(self) -> bool:
        return True

    def is_busy(self) -> bool:
        """Whether stopping it now could lose a request. An idle one is not waited for."""
        return False

    def terminate(self) -> float:
        """Sends it the stop signal. Returns how many seconds it then goes on for, at most."""
        return 0

    def stop(self) -> None:
        pass


class Finished(Program):
    def __init__(self, code: int) -> None:
        self._code = code

    def exit_code(self) -> int | None:
        return self._code


class Process(Program):
    """A real local process, with the container's paths and URLs rewritten to match."""

    def __init__(
        self, container: Container, command: Sequence[str], env: Mapping[str, str] | None = None
    ) -> None:
        own = {
            k: container.localised(v)
            for k, v in container.env.items()
            if not _WITHHELD.fullmatch(k)
        }
        scratch = str(container.path("/tmp"))
        self.env = {
            "HOME": scratch,
            "TMPDIR": scratch,
            **network_env(),
            **own,
            **(env or {}),
        }
        self._process = spawn(command, container.log, self.env, container.working_folder)

    def exit_code(self) -> int | None:
        code = self._process.poll()
        return code if code is None or code >= 0 else 128 - code

    def stop(self) -> None:
        kill(self._process)


class Worker(Program):
    """A simulated engine. Only Dynamo's goes on after SIGTERM, for a fixed time."""

    _drain_variable = "DYN_GRACEFUL_SHUTDOWN_GRACE_PERIOD_SECS"

    def __init__(self, container: Container) -> None:
        self.container = container
        self.streams = container.simulation.streams[container.pod["metadata"]["uid"]]
        self.streams.stopped = self.streams.terminated = False

    def is_busy(self) -> bool:
        return self.streams.open > 0

    def terminate(self) -> float:
        self.streams.terminated = True
        if DYNAMO_NAMESPACE not in labels_of(self.container.pod):
            return 0
        return float(self.container.env.get(self._drain_variable, 5))

    def stop(self) -> None:
        self.streams.stopped = self.streams.terminated = True
