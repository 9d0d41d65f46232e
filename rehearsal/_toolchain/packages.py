"""Programs from conda-forge. py-rattler installs them, so the machine needs no conda."""

import asyncio
import functools
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ...components._base.names import digest
from .._errors import RehearsalError
from .._progress import step
from .cache import cache_folder, cached, if_cached
from .given import Version, dotted, given_program, unusable, version_in

GIVEN_PULUMI = "KIMI_SERVING_PULUMI"
_OLDEST_PULUMI = (3, 125)
_PYTHON_HOST = "pulumi-language-python"
_VERSION_SECONDS = 60


@dataclass(frozen=True)
class Package:
    name: str
    specs: tuple[str, ...]

    @property
    def folder_name(self) -> str:
        return f"{self.name}-{digest(self.specs)}"

    def prefix(self) -> Path:
        return cached(self.folder_name, self._install)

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
    """The given CLI, else the user's own, else conda-forge's."""
    return installed_pulumi() or _PULUMI.program("pulumi")


def installed_pulumi() -> str | None:
    """What `pulumi_program` returns, unless it would have to install it."""
    if chosen := _given_pulumi() or _own("pulumi", _OLDEST_PULUMI):
        return chosen
    return _PULUMI.program("pulumi") if if_cached(_PULUMI.folder_name) else None


def go_program() -> str:
    return _own("go", (1, 25)) or _GO.program("go")


@functools.cache
def program_version(path: str) -> Version:
    """What `<path> version` says."""
    env = {**os.environ, "PULUMI_SKIP_UPDATE_CHECK": "true"}
    try:
        done = subprocess.run(
            [path, "version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=env,
            timeout=_VERSION_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ()
    return version_in(done.stdout)


def _own(program: str, oldest: Version) -> str | None:
    """The user's own copy, if it is new enough."""
    path = shutil.which(program)
    return path if path and program_version(path) >= oldest else None


def _given_pulumi() -> str | None:
    if not (path := given_program(GIVEN_PULUMI)):
        return None
    if path.name != "pulumi":
        # `recover` and the user's shell look for that name, and would find another CLI.
        raise unusable(GIVEN_PULUMI, "is not named `pulumi`", "Link to it under that name")
    if (version := program_version(str(path))) < _OLDEST_PULUMI:
        why = f"is version {dotted(version)}" if version else "does not answer `pulumi version`"
        raise unusable(GIVEN_PULUMI, why, f"Name Pulumi {dotted(_OLDEST_PULUMI)} or later")
    beside = (folder / _PYTHON_HOST for folder in (path.parent, path.resolve().parent))
    if not any(map(shutil.which, (*beside, _PYTHON_HOST))):
        why = f"has no {_PYTHON_HOST} beside it or on PATH"
        raise unusable(GIVEN_PULUMI, why, "Keep the programs of Pulumi's archive together")
    return str(path)
