"""A running container."""

import re
from collections.abc import Mapping, Sequence

from .._node.box import Box
from .._processes import kill, network_env, spawn

# These would let a stack file choose what code runs on this machine, or where traffic goes.
_WITHHELD = re.compile(r"LD_.*|PYTHON.*|PATH|GCONV_PATH|OPENSSL_.*|GGML_.*|.*_PROXY", re.IGNORECASE)


class Program:
    """By itself, one that is Ready at once and runs until it is stopped."""

    def exit_code(self) -> int | None:
        return None

    def is_ready(self) -> bool:
        return True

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
        self, box: Box, command: Sequence[str], env: Mapping[str, str] | None = None
    ) -> None:
        own = {k: box.localised(v) for k, v in box.env.items() if not _WITHHELD.fullmatch(k)}
        scratch = str(box.path("/tmp"))
        self.env = {
            "HOME": scratch,
            "TMPDIR": scratch,
            **network_env(),
            **own,
            **(env or {}),
        }
        self._process = spawn(command, box.log, self.env, box.working_folder)

    def exit_code(self) -> int | None:
        code = self._process.poll()
        return code if code is None or code >= 0 else 128 - code

    def stop(self) -> None:
        kill(self._process)
