"""Programs from conda-forge. py-rattler installs them, so the machine needs no conda."""

import asyncio
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ...components._names import digest
from .._errors import RehearsalError
from .._progress import step
from .cache import cache_folder, cached


@dataclass(frozen=True)
class Package:
    name: str
    specs: tuple[str, ...]

    def prefix(self) -> Path:
        return cached(f"{self.name}-{digest(self.specs)}", self._install)

    def program(self, name: str) -> str:
        return str(self.prefix() / "bin" / name)

    def _install(self, prefix: Path) -> None:
        with step(f"Installing {self.name} from conda-forge"):
            try:
                asyncio.run(_install(self.specs, prefix))
            except Exception as error:  # rattler's errors share no base class.
                raise RehearsalError(
                    f"Could not install {self.name}: {error}\n"
                    "Check that conda-forge can be reached, then run the command again."
                ) from None


async def _install(specs: tuple[str, ...], prefix: Path) -> None:
    import rattler

    downloads = cache_folder() / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)


# The stand-ins are written against these versions, so the machine's own are not used.
CONTROL_PLANE = Package("control-plane", ("kubernetes-server=1.34", "kubernetes-client", "etcd"))
OLLAMA = Package("ollama", ("ollama 0.24.* cpu*",))
RCLONE = Package("rclone", ("rclone 1.73.3.*",))
_PULUMI = Package("pulumi", ("pulumi-core>=3.125", "pulumi-sdk-python"))
_GO = Package("go", ("go-nocgo>=1.25",))


def pulumi_program() -> str:
    return _own("pulumi", (3, 125)) or _PULUMI.program("pulumi")


def go_program() -> str:
    return _own("go", (1, 25)) or _GO.program("go")


def _own(program: str, oldest: tuple[int, int]) -> str | None:
    """The user's own copy, if it is new enough."""
    if not (path := shutil.which(program)):
        return None
    env = {**os.environ, "PULUMI_SKIP_UPDATE_CHECK": "true"}
    said = subprocess.run([path, "version"], capture_output=True, text=True, env=env).stdout
    version = re.search(r"(\d+)\.(\d+)", said)
    return path if version and (int(version[1]), int(version[2])) >= oldest else None
