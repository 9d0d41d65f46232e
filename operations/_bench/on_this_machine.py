"""Running AIPerf here, against a URL."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...components._base.jobs import SCRIPTS_PACKAGE, script_files
from ...kube._jobs import PROGRESS_PREFIX
from ...kube._waiting import Report as Say
from ...kube._waiting import WaitFailed
from .report import Measured
from .workloads import Load


@dataclass(frozen=True)
class LocalRunner:
    python: Callable[[], Path]
    """Gives a Python that has the load's AIPerf."""
    base_url: str
    model: str
    tokenizer: str
    tokenizer_revision: str | None
    api_key: str
    load: Load
    timeout_seconds: int
    folder: Path

    def env(self, users: int) -> dict[str, str]:
        trace = self.load.trace
        return {
            **self.load.env(users),
            **({"BENCH_TRACE_FILE": str(trace.path.resolve())} if trace else {}),
            "BENCH_URL": self.base_url,
            "BENCH_MODEL": self.model,
            "BENCH_TOKENIZER": self.tokenizer,
            "BENCH_TOKENIZER_REVISION": self.tokenizer_revision or "",
            "BENCH_RUN_DIR": self.artifacts(users),
        }

    def measure(self, users: int, say: Say) -> Measured:
        with tempfile.TemporaryDirectory() as scratch:
            package, result = Path(scratch, SCRIPTS_PACKAGE), Path(scratch, "result")
            package.mkdir()
            for name, source in script_files("bench").items():
                (package / name).write_text(source, encoding="utf-8")
            own = {"BENCH_API_KEY": self.api_key, "RESULT_FILE": str(result)}
            code, last = self._run(scratch, os.environ | self.env(users) | own, say)
            message = result.read_text(encoding="utf-8") if result.exists() else last
        if code:
            raise WaitFailed(f"The run at {users} users failed: {message}")
        return Measured.of(message)

    def artifacts(self, users: int) -> str:
        return str(self.folder.resolve() / f"c{users}")

    def _run(self, folder: str, env: dict[str, str], say: Say) -> tuple[int, str]:
        process = subprocess.Popen(
            [self.python(), "-m", f"{SCRIPTS_PACKAGE}.bench"],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            process_group=0,
        )

        def end() -> None:
            # AIPerf is a dozen processes, and none may go on sending load.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)

        timer = threading.Timer(self.timeout_seconds, end)
        timer.start()
        last = ""
        with process:
            try:
                for line in process.stdout or ():
                    last = line.strip()
                    if line.startswith(PROGRESS_PREFIX):
                        say(last.removeprefix(PROGRESS_PREFIX))
                code = process.wait()
            finally:
                timer.cancel()
                end()
        if code == -signal.SIGKILL:
            last = f"it was killed, for memory or after the --timeout of {self.timeout_seconds} s."
        return code, last
