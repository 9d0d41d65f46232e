"""What the real cluster needs of this machine, and what it must leave as it was."""

import contextlib
import os
import platform
import shutil
import subprocess
from pathlib import Path

from kimi_serving.rehearsal._errors import RehearsalError
from kimi_serving.rehearsal._processes import poll
from tests.real.harness.sandbox import MARK

_PROGRAMS = ("apt-get", "dpkg-deb", "ip", "perl", "setpriv", "unshare")
_SETTINGS = (
    "/proc/sys/**/*",
    "/sys/module/*/parameters/*",
    "/sys/kernel/mm/*/*",
    "/proc/self/oom_score_adj",
)
# Counters that can be written to, and a file that acts when it is read.
_NOT_SETTINGS = ("ns_last_pid", "stat_refresh", "perf_event_max_sample_rate")


def require_support():
    lacks = [f"the program {name}" for name in _PROGRAMS if not shutil.which(name)]
    if os.geteuid():
        lacks.append("root")
    if platform.machine() != "x86_64":
        lacks.append("an x86-64 processor")
    if lacks:
        raise RehearsalError(f"`make test-real` needs {'; '.join(lacks)}. Run it on Debian 12.")


def snapshot():
    """A line for each kernel setting, mount, link and cgroup, and each process of the sandbox."""
    # The kernel ends a namespace's processes a moment after its first.
    poll(lambda: not any(_sandbox_processes()), 30)
    links = subprocess.run(["ip", "-brief", "link"], capture_output=True, text=True, check=True)
    return {
        *_settings(),
        *(f"mount {line}" for line in Path("/proc/self/mounts").read_text().splitlines()),
        *(f"link {line.split()[0]}" for line in links.stdout.splitlines()),
        *(f"cgroup {folder}" for folder in Path("/sys/fs/cgroup").glob("**/kubepods*")),
        *_sandbox_processes(),
    }


def differences(before, after):
    return [
        *(f"was: {line}" for line in sorted(before - after)),
        *(f"now: {line}" for line in sorted(after - before)),
    ]


def _settings():
    for pattern in _SETTINGS:
        for file in Path("/").glob(pattern.removeprefix("/")):
            with contextlib.suppress(OSError):  # Some can only be written.
                if file.stat().st_mode & 0o200 and file.name not in _NOT_SETTINGS:
                    yield f"{file} = {file.read_text(errors='replace').strip()}"


def _sandbox_processes():
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"{MARK}=".encode() in (process / "environ").read_bytes():
                yield f"process {process.name} {(process / 'comm').read_text().strip()}"
