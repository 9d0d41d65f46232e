"""The real programs, each installed once into the tool cache."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

from kimi_serving.components._base.names import digest
from kimi_serving.rehearsal._errors import RehearsalError
from kimi_serving.rehearsal._progress import step
from kimi_serving.rehearsal._toolchain.cache import cache_folder, cached
from kimi_serving.rehearsal._toolchain.nginx import nginx_program
from kimi_serving.rehearsal._toolchain.packages import Package, go_program
from tests.mocks.prometheus import PROMETHEUS
from tests.support import ROOT

COREDNS = Package("coredns", ("coredns",))
TRAEFIK = Package("traefik", ("traefik 3.7.*",))
VERBS = Package("rdma-core", ("rdma-core",))
_PYTORCH = Package("pytorch", ("python 3.11.*", "pip", "pytorch-cpu=2.13.0", "torchvision * cpu*"))
_GO_WORK = "go-real"


def run(*command, **options):
    """What it printed. It must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        words = " ".join(done.args)
        raise RehearsalError(f"`{words}` failed:\n{(done.stdout + done.stderr)[-3000:]}")
    return done.stdout


@dataclass(frozen=True)
class GoModule:
    """The module's `programs`, built from its own go.mod, beside the `folders` that install it."""

    name: str
    path: str
    version: str
    programs: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()

    def prefix(self):
        return cached(f"{self.name}-{self.version}", self._build)

    def program(self, package):
        return self.prefix() / "bin" / Path(package).name

    def _build(self, prefix):
        work = cache_folder() / "downloads" / _GO_WORK
        work.mkdir(parents=True, exist_ok=True)
        env = {
            "GOGC": "400",
            "GOMEMLIMIT": "4GiB",
            **os.environ,
            "CGO_ENABLED": "0",
            "GOFLAGS": "-modcacherw -buildvcs=false",
            "GOWORK": "off",
            "GOMODCACHE": str(work / "modules"),
            "GOCACHE": str(work / "build"),
        }
        go, module = go_program(), f"{self.path}@{self.version}"
        with step(f"Building {self.name} {self.version} from its Go module"):
            found = run(go, "mod", "download", "-json", module, cwd=work, env=env)
            source = Path(json.loads(found)["Dir"])
            for folder in self.folders:
                shutil.copytree(source / folder, prefix / folder)
            if self.programs:
                # A controller mostly waits, so optimising it costs more than it saves.
                flags = [
                    "-gcflags=all=-N -l -dwarf=false",
                    "-ldflags=-s -w",
                    "-o",
                    f"{prefix}/bin/",
                ]
                run(go, "build", *flags, *self.programs, cwd=source, env=env)


LWS = GoModule("lws", "sigs.k8s.io/lws", "v0.10.0", ("./cmd",), ("charts",))
# The last release that builds with Go 1.26.
KEDA = GoModule(
    "keda",
    "github.com/kedacore/keda/v2",
    "v2.20.2",
    ("./cmd/operator", "./cmd/adapter"),
    ("config",),
)
NETWORK_POLICIES = GoModule(
    "kube-network-policies", "sigs.k8s.io/kube-network-policies", "v0.8.0", ("./cmd",)
)
GATEWAY_API = GoModule(
    "gateway-api", "sigs.k8s.io/gateway-api", "v1.6.3", folders=("config/crd/standard",)
)


def build_controllers():
    """One at a time, since each takes every core."""
    for module in (GATEWAY_API, LWS, KEDA, NETWORK_POLICIES):
        module.prefix()
    # Some gigabytes, of no use once every module is built.
    shutil.rmtree(cache_folder() / "downloads" / _GO_WORK, ignore_errors=True)


def install_packages():
    for package in (COREDNS, TRAEFIK, PROMETHEUS, VERBS):
        package.prefix()
    nginx_program()
    sglang()
    smg()
    mooncake()
    wheels()


# These would bring CUDA with them.
_SGLANG_ALONE = ("sglang==1.0.1", "compressed-tensors==0.18.0", "xgrammar==0.2.9", "triton")
_SGLANG_NEEDS = """
    aiohttp anthropic apache-tvm-ffi==0.1.11 blake3 dill distro einops fastapi gguf interegular
    IPython jsonschema loguru meteorjson msgspec nvidia-ml-py openai==2.8.0 openai-harmony==0.0.4
    partial_json_parser prometheus-client protobuf psutil pybase64 pydantic python-dateutil
    python-multipart pyzmq requests scipy sentencepiece setproctitle soundfile tiktoken
    transformers==5.19.0 uvicorn uvloop watchfiles xxhash zstandard
"""


def sglang():
    """A virtual environment in which SGLang runs on the CPU."""
    needs = _SGLANG_NEEDS.split()

    def fill(folder):
        python = _PYTORCH.program("python")
        with step("Installing SGLang for the CPU"):
            run(python, "-m", "venv", "--system-site-packages", folder)
            install = [folder / "bin" / "python", "-m", "pip", "install", "--no-cache-dir"]
            run(*install, *needs)
            run(*install, "--no-deps", *_SGLANG_ALONE)

    return cached(f"sglang-{digest([*_SGLANG_ALONE, *needs])}", fill)


def _python_packages(name, *requirements):
    """A folder for PYTHONPATH."""

    def fill(folder):
        with step(f"Installing {name}"):
            pip = [_PYTORCH.program("python"), "-m", "pip", "install", "--no-cache-dir"]
            run(*pip, "--no-deps", "--target", folder, *requirements)

    return cached(f"{name}-{digest(requirements)}", fill)


def smg():
    """SGLang's router."""
    return _python_packages("smg", "smg==1.13.0", "setproctitle")


def mooncake():
    """What hands the KV cache from prefill to decode. It needs the libraries of `VERBS`."""
    return _python_packages("mooncake", "mooncake-transfer-engine-non-cuda==0.3.13.post1")


def wheels():
    """The newest libraries that an install of this project takes, for a pip with no network."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needs = [*project["build-system"]["requires"], *project["project"]["dependencies"]]

    def fill(folder):
        with step("Downloading this project's libraries"):
            run(sys.executable, "-m", "pip", "download", "--dest", folder, *needs)

    return cached(f"wheels-{digest(needs)}", fill)
