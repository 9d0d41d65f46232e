"""Starting and stopping local processes, and finding ours again after a crash.

The supervisor leads a session of its own, and all that it starts stays in that session.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

Address = tuple[str, int]

_PASSED_ON = ("HF_HUB_", "SSL_CERT_", "REQUESTS_CA_", "CURL_CA_")
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")


def network_env() -> dict[str, str]:
    """What a download needs from the host: its hub, proxy and CA settings, and no credential."""
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith(_PASSED_ON) or name.lower() in _PROXY_VARIABLES
    }


def free_port(host: str = "127.0.0.1", preferred: int = 0) -> int:
    for port in (preferred, 0):
        with contextlib.suppress(OSError), socket.socket() as probe:
            # It does not listen: a child that is being forked would hold the port a moment longer.
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
            return probe.getsockname()[1]
    raise OSError(f"no port is free on {host}")


def spawn(
    command: Sequence[str], log: Path, env: Mapping[str, str], cwd: Path | None = None
) -> subprocess.Popen[bytes]:
    with log.open("ab") as output:
        return subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            process_group=0,
        )


def kill(process: subprocess.Popen[bytes]) -> None:
    """End a process that `spawn` started, and its children."""
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def record_session(file: Path, leader: int) -> None:
    file.write_text(json.dumps({"leader": leader, "boot": _boot(), "start": _start(leader)}))


def leader_is_alive(file: Path) -> bool:
    members = session_members(file)
    return bool(members) and json.loads(file.read_text())["leader"] in [p.pid for p in members]


def session_members(file: Path) -> list[psutil.Process]:
    """The live processes of the recorded session; none if its id has gone to another."""
    try:
        record = json.loads(file.read_text())
    except (OSError, ValueError):
        return []
    if record["boot"] != _boot() or _start(record["leader"]) not in (None, record["start"]):
        return []
    return _members(record["leader"])


def _members(session: int) -> list[psutil.Process]:
    members = []
    for process in psutil.process_iter():
        with contextlib.suppress(OSError, psutil.Error):
            if os.getsid(process.pid) == session and process.status() != "zombie":
                members.append(process)
    return members


def end_session_of_caller() -> None:
    """For a session's leader on its way out: end all that it started."""
    for process in _members(os.getpid()):
        if process.pid != os.getpid():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


def end_session(file: Path) -> None:
    """Nothing in it holds data worth a graceful stop."""
    while members := session_members(file):
        for process in members:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(members, timeout=3)


def _boot() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text()


def _start(pid: int) -> str | None:
    """Clock ticks since boot, which no change of the wall clock moves."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19]
    except OSError:
        return None
