"""Starting and stopping local processes, and finding ours again after a crash.

The supervisor leads a session of its own, and all that it starts stays in that session.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import psutil
import tenacity

ListenAddress = tuple[str, int]

_PASSED_ON = ("HF_HUB_", "SSL_CERT_", "REQUESTS_CA_", "CURL_CA_")
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")

_reserved: list[socket.socket] = []


def network_env() -> dict[str, str]:
    """What a download needs from the host: its hub, proxy and CA settings, and no credential."""
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith(_PASSED_ON) or name.lower() in _PROXY_VARIABLES
    }


def free_port(host: str = "127.0.0.1", preferred: int = 0) -> int:
    """A port for a server that sets SO_REUSEADDR, as those written in Go or Rust and nginx do.

    One that the kernel picks stays bound until this process ends. Otherwise the kernel could give
    it to another caller, or to an outgoing connection, before the server listens or as it restarts.
    """
    if preferred:
        with contextlib.suppress(OSError), _reusable_socket() as probe:
            probe.bind((host, preferred))
            return preferred
    _reserved.append(reservation := _reusable_socket())
    reservation.bind((host, 0))
    return reservation.getsockname()[1]


def _reusable_socket() -> socket.socket:
    """While it does not listen, a server can bind the same port."""
    created = socket.socket()
    created.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    return created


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


T = TypeVar("T")


def poll(look: Callable[[], T], seconds: float) -> T:
    """The first true result of `look`, or else its last."""
    return tenacity.Retrying(
        retry=tenacity.retry_if_result(lambda found: not found),
        wait=tenacity.wait_fixed(0.1),
        stop=tenacity.stop_after_delay(seconds),
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )(look)
