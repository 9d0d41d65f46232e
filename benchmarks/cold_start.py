"""Installing a GPU stack's tools into an empty cache, where the provider has to be built.

Ours is `install_tools`. The baseline is the first release, installed from this repository's
history: it builds with Go's default flags, and fetches the small model afterwards. Each side is one
process with an empty cache of its own, Go's modules and build cache included, and they run in turn.
Both use the machine's `go` and `pulumi` if it has them. The provider's download is given no time,
so both build it on any network. Each provider is then started, and must state its version.

CPU time counts every child process, and other work disturbs it less than the wall time. The memory
is the peak RSS of the largest single process. Target: at most 0.6 of the baseline's wall time.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from kimi_serving.rehearsal._toolchain.provider_build import PLUGIN
from kimi_serving.rehearsal._toolchain.provider_version import plugin_version
from tests.upgrade.releases import RELEASES, installed

_PRELUDE = """
from kimi_serving.rehearsal._embedded import install_tools
from kimi_serving.rehearsal._toolchain import provider
from kimi_serving.rehearsal._toolchain.small_model import small_model_folder
assert provider._DOWNLOAD_SECONDS
provider._DOWNLOAD_SECONDS = 0
"""


class Cost(NamedTuple):
    wall: float
    cpu: float


def cold_install(side: str, python: Path, code: str) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        cache = Path(scratch)
        env = {k: v for k, v in os.environ.items() if not k.startswith("KIMI_SERVING_")}
        env |= {name: str(cache / name) for name in ("PULUMI_HOME", "HF_XET_CACHE")}
        env["KIMI_SERVING_CACHE"] = scratch
        started = time.monotonic()
        child = subprocess.Popen([python, "-c", _PRELUDE + code], cwd=cache, env=env)
        _, status, usage = os.wait4(child.pid, 0)
        cost = Cost(time.monotonic() - started, usage.ru_utime + usage.ru_stime)
        if status:
            sys.exit(f"{side}: the install failed")
        (plugin,) = cache.glob(f"tools/resource-kubernetes-*/{PLUGIN}")
        if not plugin_version(plugin):
            sys.exit(f"{side}: the provider does not start")
    print(
        f"{side:<10}{cost.wall:>8.0f} s{cost.cpu:>8.0f} s{usage.ru_maxrss / 1024:>10.0f} MiB"
        f"{os.getloadavg()[1]:>8.1f}",
        flush=True,
    )
    return cost


def main() -> None:
    release = installed(RELEASES[0]) / "bin" / "python"
    print(f"{'':<10}{'wall':>10}{'CPU':>10}{'memory':>14}{'load':>8}", flush=True)
    ours = cold_install("ours", Path(sys.executable), "install_tools(small_model=True)")
    baseline = cold_install("baseline", release, "install_tools(); small_model_folder()")
    print(f"{'ratio':<10}{ours.wall / baseline.wall:>10.2f}{ours.cpu / baseline.cpu:>10.2f}")


if __name__ == "__main__":
    main()
