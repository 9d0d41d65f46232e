"""rclone as a child process, asked over its remote-control API.

It finds and renews the credentials, lists the bucket and signs addresses. No file passes
through it.
"""

import atexit
import http.client
import json
import os
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..job_io import Fatal

_SOCKET = "rc.sock"
_START_SECONDS = 60
# Where EKS Pod Identity and a node's role answer. No proxy can reach them.
_LINK_LOCAL = "169.254.170.23,fd00:ec2::23,169.254.169.254"


class RcloneError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Rclone:
    """Started by the first call, so a cache that is whole needs neither it nor credentials.

    `options` are its S3 backend's. Safe to share between threads.
    """

    def __init__(self, program: str, options: Mapping[str, str], ca: str | None) -> None:
        self._program, self._options, self._ca = program, options, ca
        self._starting = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._address = ""

    def call(self, method: str, **arguments: Any) -> Any:
        with self._starting:
            if self._process is None or self._process.poll() is not None:
                self._start()
        connection = http.client.HTTPConnection("rclone")
        connection.sock = socket.socket(socket.AF_UNIX)
        try:
            connection.sock.connect(self._address)
            headers = {"Content-Type": "application/json"}
            connection.request("POST", f"/{method}", json.dumps(arguments), headers)
            response = connection.getresponse()
            answer = json.load(response)
        finally:
            connection.close()
        if response.status != 200:
            raise RcloneError(response.status, answer.get("error", ""))
        return answer

    def _start(self) -> None:
        # Only our user can enter the folder, and so use the socket.
        scratch = tempfile.TemporaryDirectory()
        atexit.register(scratch.cleanup)
        folder = Path(scratch.name)
        # A socket's path may have about 100 bytes, and the folder's can be longer.
        self._address = f"/proc/self/fd/{os.open(folder, os.O_RDONLY)}/{_SOCKET}"
        command = [self._program, "rcd", "--rc-no-auth", "--rc-addr", f"unix://{_SOCKET}"]
        try:
            self._process = subprocess.Popen(command, cwd=folder, env=self._env(folder))
        except OSError as error:
            raise Fatal(f"rclone does not start: {error}. Check `weights.s3.image`.") from None
        atexit.register(self._process.kill)
        deadline = time.monotonic() + _START_SECONDS
        while not (folder / _SOCKET).exists():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise Fatal("rclone does not start. Check `weights.s3.image`, and the pod's log.")
            time.sleep(0.01)

    def _env(self, folder: Path) -> dict[str, str]:
        env = {
            name: value.strip()  # A Secret made from a file often ends in a newline.
            for name, value in os.environ.items()
            if name.startswith("AWS_") or name.upper().endswith("_PROXY")
        }
        env["NO_PROXY"] = f"{env.get('NO_PROXY') or env.get('no_proxy', '')},{_LINK_LOCAL}"
        if self._ca:
            system = ssl.get_default_verify_paths().cafile
            trusted = (Path(system).read_text() if system else "") + f"\n{self._ca}"
            (folder / "ca.pem").write_text(trusted)
            env["SSL_CERT_FILE"] = str(folder / "ca.pem")
        return {
            **env,
            **{f"RCLONE_S3_{name.upper()}": value for name, value in self._options.items()},
            "HOME": str(folder),
            "RCLONE_CONFIG": os.devnull,
            # Our own retries report what they wait for.
            "RCLONE_LOW_LEVEL_RETRIES": "2",
            "RCLONE_CONTIMEOUT": "10s",
            # Otherwise it would forget the bucket's region during a long file.
            "RCLONE_FS_CACHE_EXPIRE_DURATION": "72h",
            "GOMEMLIMIT": "100MiB",
        }
