"""What runs YAML, TypeScript and Go programs under the Pulumi CLI, installed once."""

import os
import shutil
import subprocess
from pathlib import Path

from kimi_serving.components._base.names import digest
from kimi_serving.rehearsal._toolchain.cache import cached
from kimi_serving.rehearsal._toolchain.packages import Package, go_program
from tests.support import ROOT

NODE = Package("node", ("nodejs>=22",))

_HOSTS = Path(__file__).parent / "language_hosts"
_YAML_HOST = "github.com/pulumi/pulumi-yaml/cmd/pulumi-language-yaml"


def run(*command, cwd=None, env=None):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def go(*arguments, cwd):
    """Unoptimised and with one cache, so that a program reuses what the hosts compiled."""
    work = cached("go-cache", lambda _: None)
    env = os.environ | {
        "CGO_ENABLED": "0",
        "GOFLAGS": "-mod=mod -modcacherw -buildvcs=false '-gcflags=all=-N -l -dwarf=false'",
        "GOGC": "400",
        "GOWORK": "off",
        "GOMODCACHE": str(work / "modules"),
        "GOCACHE": str(work / "build"),
    }
    return run(go_program(), *arguments, cwd=cwd, env=env)


def node(*command, cwd):
    path = f"{NODE.prefix() / 'bin'}{os.pathsep}{os.environ['PATH']}"
    return run(*command, cwd=cwd, env=os.environ | {"PATH": path})


def language_hosts():
    """A folder for PATH, with Pulumi's own YAML host and our stand-in for the other two."""

    def build(folder):
        shutil.copytree(_HOSTS, folder, dirs_exist_ok=True)
        go("build", "-ldflags=-s -w", "-o", f"{folder}/", ".", _YAML_HOST, cwd=folder)
        for language in ("nodejs", "go"):
            (folder / f"pulumi-language-{language}").symlink_to("language-hosts")

    sources = [file.read_text() for file in sorted(_HOSTS.iterdir())]
    return cached(f"language-hosts-{digest(sources)}", build)


def node_modules():
    """The TypeScript example's dependencies."""
    manifest = (ROOT / "examples" / "typescript" / "package.json").read_text()

    def install(folder):
        (folder / "package.json").write_text(manifest)
        node("npm", "install", "--no-package-lock", "--no-audit", "--no-fund", cwd=folder)

    return cached(f"node-modules-{digest(manifest)}", install) / "node_modules"
