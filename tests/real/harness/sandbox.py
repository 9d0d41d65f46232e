"""Runs a command in a network and a process tree of its own. Killing one process ends all of it."""

import os
import signal
import subprocess
from pathlib import Path

from tests.real.harness.layout import FOLDER, HOST

# In the environment of all that the sandbox starts.
MARK = "KIMI_SERVING_REAL_SANDBOX"
ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_NEW_NAMESPACES = (
    *("setpriv", "--pdeathsig=KILL"),
    *("unshare", "--net", "--pid", "--mount", "--mount-proc", "--fork", "--kill-child"),
)
# Not `exec`: the first process has to reap the orphans.
_FIRST_PROCESS = 'mount --bind "$0" /etc/resolv.conf && ip link set lo up && { "$@" & wait $!; }'


def run_in_sandbox(command):
    """Returns its exit code. It has no route out."""
    resolver = FOLDER.root / "resolv.conf"
    resolver.write_text(f"nameserver {HOST}\nsearch cluster.local\noptions ndots:3\n")
    env = {name: value for name, value in os.environ.items() if "_proxy" not in name.lower()}
    sandbox = subprocess.Popen(
        [*_NEW_NAMESPACES, "bash", "-c", _FIRST_PROCESS, resolver, *command],
        env=env | {MARK: "1"},
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        return sandbox.wait()
    finally:
        # A second Ctrl-C must not cut the cleaning short.
        for ending in ENDINGS:
            signal.signal(ending, signal.SIG_IGN)
        sandbox.kill()
        sandbox.wait()


def is_in_sandbox():
    return _FIRST_PROCESS.encode() in Path("/proc/1/cmdline").read_bytes()
