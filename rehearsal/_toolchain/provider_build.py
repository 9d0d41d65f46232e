"""Builds Pulumi's Kubernetes plugin from its Go module, where it cannot be downloaded."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from .._errors import RehearsalError
from .._progress import step
from .cache import cache_folder, cached
from .packages import go_program

PLUGIN = "pulumi-resource-kubernetes"
_MODULE = "github.com/pulumi/pulumi-kubernetes/provider/v4"
# The plugin mostly waits for the API server, so optimising it costs more than it saves.
_UNOPTIMISED = "-gcflags=all=-N -l -dwarf=false"
_MIB = 2**20


def built_plugin() -> Path:
    return cached("kubernetes-provider-4.25.0", _build) / PLUGIN


def _collector_settings() -> dict[str, str]:
    """The compiler saves time by collecting garbage rarely, as far as there is memory to spare."""
    # The limit is soft, and holds for each compiler. Only a few packages come near it.
    limit = max(psutil.virtual_memory().available // 4 // _MIB, 1024)
    return {"GOGC": "400", "GOMEMLIMIT": f"{limit}MiB"}


def _build(folder: Path) -> None:
    go = go_program()
    shutil.copytree(Path(__file__).parent / "provider_source", folder, dirs_exist_ok=True)
    # Outside `folder`, so that an interrupted build carries on where it stopped.
    work = cache_folder() / "downloads" / "go"
    env = {
        **_collector_settings(),
        **os.environ,
        "CGO_ENABLED": "0",
        "GOFLAGS": "-mod=mod -modcacherw -buildvcs=false",
        "GOWORK": "off",
        "GOMODCACHE": str(work / "modules"),
        "GOCACHE": str(work / "build"),
    }

    def run(*arguments: str, cwd: Path = folder) -> str:
        done = subprocess.run([go, *arguments], cwd=cwd, env=env, capture_output=True, text=True)
        if done.returncode:
            raise RehearsalError(
                f"Could not build the provider:\n{(done.stderr or done.stdout)[-2000:]}\n"
                "Check that Go modules can be downloaded, then run the command again."
            )
        return done.stdout

    with step("It cannot be downloaded here, so building it: once, about 7 minutes on two cores"):
        work.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor() as pool:
            # Go compiles nothing until it has every module, and its own library needs none.
            library = pool.submit(run, "build", _UNOPTIMISED, "std", cwd=work)
            module = Path(json.loads(run("mod", "download", "-json", _MODULE))["Dir"])
            shutil.copyfile(module / "cmd" / PLUGIN / "schema.json", folder / "schema.json")
            run("list", "-deps", ".")
            library.result()
        run("build", _UNOPTIMISED, "-ldflags=-s -w", "-o", PLUGIN, ".")
    shutil.rmtree(work, ignore_errors=True)
