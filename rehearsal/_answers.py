"""The one ollama that answers for every simulated GPU worker."""

import math
import subprocess
import threading
from pathlib import Path

from ._folder import ClusterFolder
from ._processes import ListenAddress, free_port, poll, spawn
from ._toolchain.cache import cached
from ._toolchain.packages import OLLAMA
from ._toolchain.small_model import small_model_folder

MODEL = "small"


def on_one_thread(model: str, source: Path | str, modelfile: Path) -> list[str]:
    """The command that makes `model` from `source`, a folder or a model.

    ollama's threads spin while they wait for each other, which starves a busy machine.
    """
    modelfile.write_text(f'FROM "{source}"\nPARAMETER num_thread 1\n')
    return [OLLAMA.program("ollama"), "create", model, "--file", str(modelfile)]


class Answers:
    """Starts on first use, so a cluster that only runs `dev` never pays for it."""

    def __init__(self, folder: ClusterFolder) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._address: ListenAddress | None = None
        self.given: dict[str, bytes] = {}
        """Whole answers that sampling had no say in, by their request's digest."""

    def address(self) -> ListenAddress:
        with self._lock:
            if self._address is None:
                models = cached("small-model-ollama-1-thread", self._import)
                # An import leaves its server running.
                self._address = self._address or self._serve(models)
            return self._address

    def _import(self, models: Path) -> None:
        address = self._serve(models)
        command = on_one_thread(MODEL, small_model_folder(), models / "Modelfile")
        env = self._env(address)
        subprocess.run(command, env=env, check=True, capture_output=True)
        self._address = address

    def _env(self, address: ListenAddress) -> dict[str, str]:
        return {
            "HOME": str(self._folder.part("ollama")),
            "OLLAMA_HOST": f"{address[0]}:{address[1]}",
        }

    def _serve(self, models: Path) -> ListenAddress:
        address = ("127.0.0.1", free_port())
        ollama = OLLAMA.program("ollama")
        settings = {"OLLAMA_MODELS": str(models), "OLLAMA_NO_CLOUD": "1", "OLLAMA_NOPRUNE": "1"}
        env = self._env(address) | settings
        server = spawn([ollama, "serve"], self._folder.part("logs") / "ollama.log", env)

        def answers() -> bool:
            if server.poll() is not None:
                raise OSError("ollama stopped; see logs/ollama.log in the cluster's folder")
            return not subprocess.run([ollama, "list"], env=env, capture_output=True).returncode

        poll(answers, math.inf)
        return address
