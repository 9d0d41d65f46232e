"""A user's own copy of the project, away from this one."""

import os
import re
import shutil
import subprocess

from kimi_serving.rehearsal._embedded import install_tools
from kimi_serving.rehearsal._toolchain.cache import cache_folder
from kimi_serving.rehearsal._toolchain.provider import sdk_version
from tests.support import ROOT


def copy_of_checkout(path):
    """The working tree as it is now, committed to a new repository at `path`."""
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).splitlines():
        if (ROOT / name).is_file():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, path / name)
    # The copy runs on the SDK that runs the tests, which a given provider has to match.
    pins = path / "constraints.txt"
    pins.write_text(re.sub(r"(?<=pulumi_kubernetes==).*", sdk_version(), pins.read_text()))
    author = [
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "commit.gpgsign=false",
    ]
    for command in (["init", "-q"], ["add", "-A"], [*author, "commit", "-qm", "Copy"]):
        subprocess.run(["git", *command], cwd=path, check=True)
    return path


def env_with_own_cluster(cache):
    """An environment with this machine's cached tools, and its embedded cluster under `cache`."""
    install_tools()
    cache.mkdir()
    (cache / "tools").symlink_to(cache_folder() / "tools")
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "ARGS"))}
    return {**inherited, "KIMI_SERVING_CACHE": str(cache)}
